package controller_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/test/harness"
)

func names(revisions []appsv1.ControllerRevision) []string {
	var all []string
	for _, r := range revisions {
		all = append(all, r.Name)
	}
	return all
}

// waitRevisions waits until the history is as given, each revision as its number and image: "2 agent:v2".
func (s scene) waitRevisions(want ...string) {
	s.t.Helper()
	harness.Eventually(s.t, fmt.Sprint("revisions ", want), func() error {
		var got []string
		for _, r := range s.Revisions(app) {
			var patch appsv1.DaemonSet
			harness.Must(s.t, json.Unmarshal(r.Data.Raw, &patch))
			got = append(got, fmt.Sprint(r.Revision, " ", patch.Spec.Template.Spec.Containers[0].Image))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%q", got)
		}
		return nil
	})
}

// storeRevision creates an ownerless revision with the data and number of another, under the given hash.
func (s scene) storeRevision(like appsv1.ControllerRevision, hash string) {
	s.t.Helper()
	like.ObjectMeta = metav1.ObjectMeta{Name: app + "-" + hash, Labels: map[string]string{"app": app, hashLabel: hash}}
	_, err := sandbox.Client.AppsV1().ControllerRevisions(s.Namespace).Create(s.t.Context(), &like, metav1.CreateOptions{})
	harness.Must(s.t, err)
}

func TestHistoryIsPrunedOldestFirstSparingRevisionsInUse(t *testing.T) {
	s := newScene(t, 1)
	pod := s.install(harness.OnDelete, func(ds *appsv1.DaemonSet) { ds.Spec.RevisionHistoryLimit = new(int32(2)) })[s.Nodes[0]]
	s.SetImage(app, v2)
	s.waitRevisions("1 "+v1, "2 "+v2)
	s.SetImage(app, v3)
	s.waitRevisions("1 "+v1, "2 "+v2, "3 "+v3)
	s.SetImage(app, "agent:v4")
	s.waitRevisions("1 "+v1, "3 "+v3, "4 agent:v4")

	s.UpdateDaemonSet(app, func(ds *appsv1.DaemonSet) { *ds.Spec.RevisionHistoryLimit = 0 })
	s.waitRevisions("1 "+v1, "4 agent:v4")
	s.DeletePod(pod.Name)
	s.waitRevisions("4 agent:v4")
}

func TestDeletedRevisionIsStoredAgainWithoutRestarts(t *testing.T) {
	s := newScene(t, 2)
	s.install()
	observer := s.Observe(app)
	before := names(s.Revisions(app))

	s.Kubectl("delete", "controllerrevision", before[0], "--wait=false")
	s.waitRevisions("1 " + v1)
	s.Settle(app)
	harness.Equal(t, "revisions", names(s.Revisions(app)), before)
	s.checkChanges(observer, nil, nil)
}

func TestTakenRevisionNameRaisesTheCollisionCount(t *testing.T) {
	s := newScene(t, 1)
	s.install()
	// Equal templates get equal hashes, so a draft tells which name v2 will want.
	s.CreateDaemonSet("draft", v2, func(ds *appsv1.DaemonSet) { ds.Spec = s.DaemonSet(app, v2).Spec })
	s.WaitRolledOut("draft", 1)
	revisions := s.Revisions(app)
	hash := revisions[slices.IndexFunc(revisions, func(r appsv1.ControllerRevision) bool { return r.OwnerReferences[0].Name == "draft" })].Labels[hashLabel]
	s.Kubectl("delete", "daemonset", "draft", "--cascade=foreground")

	squatter := &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Name: app + "-" + hash}, Revision: 1}
	squatter.Data.Raw = []byte(`{"unrelated":true}`)
	squatter, err := sandbox.Client.AppsV1().ControllerRevisions(s.Namespace).Create(t.Context(), squatter, metav1.CreateOptions{})
	harness.Must(t, err)

	pod := s.roll(v2)[s.Nodes[0]]
	s.waitRevisions("1 "+v1, "2 "+v2)
	harness.Equal(t, "collisionCount", s.GetDaemonSet(app).Status.CollisionCount, new(int32(1)))
	harness.Equal(t, "the pod's hash", pod.Labels[hashLabel], s.Revisions(app)[1].Labels[hashLabel])
	after, err := sandbox.Client.AppsV1().ControllerRevisions(s.Namespace).Get(t.Context(), squatter.Name, metav1.GetOptions{})
	harness.Must(t, err)
	harness.Equal(t, "version of the revision that had the name", after.ResourceVersion, squatter.ResourceVersion)
}

func TestDuplicateRevisionsAreMergedAfterAGrace(t *testing.T) {
	const grace = 10 * time.Second
	s := newScene(t, 2)
	s.install()
	observer := s.Observe(app)
	duplicate := s.Revisions(app)[0]
	duplicate.Revision = 2
	began := time.Now()
	s.storeRevision(duplicate, "duplicate")

	s.waitRevisions("2 " + v1)
	if took := time.Since(began); took < grace {
		t.Errorf("merged after %s, want %s or more", took, grace)
	}
	for _, pod := range s.waitRunning(v1, s.Nodes...) {
		harness.Equal(t, "hash of "+pod.Name, pod.Labels[hashLabel], "duplicate")
	}
	s.checkChanges(observer, nil, nil)
}

// Before 1.34, Kubernetes wrote "creationTimestamp":null into revisions.
func TestRevisionFromAnOlderKubernetesRestartsNoPod(t *testing.T) {
	s := newScene(t, 2)
	s.install()
	old := s.Revisions(app)[0]
	s.Kubectl("delete", "daemonset", app, "--cascade=foreground")
	s.WaitImages(app, nil)
	s.waitRevisions()

	before := old.Data.Raw
	if old.Data.Raw = bytes.Replace(before, []byte(`"metadata":{`), []byte(`"metadata":{"creationTimestamp":null,`), 1); bytes.Equal(old.Data.Raw, before) {
		t.Fatalf("no metadata in %s", before)
	}
	s.storeRevision(old, "older")
	for _, node := range s.Nodes {
		s.plant(node, node, "older")
	}
	s.waitForWatches()
	observer := s.Observe(app)

	s.install()
	s.Settle(app)
	s.checkChanges(observer, nil, nil)
	harness.Equal(t, "revisions", names(s.Revisions(app)), []string{app + "-older"})
}
