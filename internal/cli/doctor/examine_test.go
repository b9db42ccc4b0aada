package doctor

import (
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAHandoverIsWaitedFor(t *testing.T) {
	const never = time.Hour
	for name, c := range map[string]struct {
		ready          int
		err            error
		vacant, waited time.Duration
	}{
		"one leads":               {ready: 2},
		"the other takes over":    {ready: 1, vacant: 3 * time.Second, waited: 3 * time.Second},
		"none takes over":         {ready: 2, vacant: never, waited: 5 * time.Second},
		"none is ready to":        {vacant: never},
		"the Lease is unreadable": {ready: 2, err: forbidden, vacant: never},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				facts, start := replaced(), time.Now()
				deployed(c.ready)(facts)
				facts.awaitLeader(t.Context(), func() {
					if facts.Leases = seen(replaced().Leases.Value, c.err); time.Since(start) < c.vacant {
						released(facts)
					}
				})
				if waited, hasLeader := time.Since(start), len(facts.leaders()) > 0; waited != c.waited || hasLeader != (c.vacant != never) {
					t.Errorf("waited %s, want %s; found a leader: %t", waited, c.waited, hasLeader)
				}
			})
		})
	}
}

func TestAStatusWriteIsNoEdit(t *testing.T) {
	got := edited([]metav1.ManagedFieldsEntry{
		{Manager: "kubectl", Time: new(metav1.NewTime(noon))},
		{Manager: "helm", Time: new(metav1.NewTime(noon.Add(-time.Hour)))},
		{Manager: "timeless"},
		{Manager: "kube-controller-manager", Subresource: "status", Time: new(metav1.NewTime(noon.Add(time.Hour)))},
	})
	if !got.Equal(noon) {
		t.Errorf("got %s, want %s", got, noon)
	}
}
