package rights

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
)

func TestRightsAreReviewedInTimeByASlowServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := Reviewer(func(_ context.Context, attributes *authorizationv1.ResourceAttributes) (bool, error) {
			time.Sleep(time.Second)
			return attributes.Verb != "delete", nil
		})
		began := time.Now()
		missing, err := slow.Missing(t.Context(), Controller(Setup{Policies: true, LeaseNamespace: "ns"}))
		const want = "delete controllerrevisions.apps; delete pods"
		if took := time.Since(began); err != nil || Join(missing) != want || took > 10*time.Second {
			t.Errorf("after %s: %v, %v; want %s", took, missing, err, want)
		}
	})
}
