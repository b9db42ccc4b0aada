package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// scene is a source in memory: ten nodes, of which the first seven are in the pool main, and a DaemonSet that is on its
// way from revision v1 to v2.
type scene struct {
	// creator is the user who creates pods.
	creator    string
	leaderless bool

	rules        *v1alpha1.DaemonSetPolicy
	covering     []*v1alpha1.ClusterDaemonSetPolicy
	ds           *cluster.DaemonSet
	history      []*revision.Stored
	fleet        []*cluster.Node
	running      []*cluster.Pod
	unauthorized bool
	// admit, if set, is the admission that comes before the webhook.
	admit func(pod []byte) ([]byte, error)
	// broken is the question that fails.
	broken string
}

// daemonSetJSON has an image and further fields of the pod spec, and a field that no library knows.
func daemonSetJSON(image, fields, annotations string) []byte {
	return fmt.Appendf(nil, `{"apiVersion": "apps/v1", "kind": "DaemonSet",
		"metadata": {"namespace": "ns", "name": "agent", "uid": "ds", "annotations": {%s}},
		"spec": {"selector": {"matchLabels": {"app": "agent"}}, "updateStrategy": {"type": "OnDelete"}, "template": {
			"metadata": {"labels": {"app": "agent"}},
			"spec": {%s "futureField": 9007199254740993, "containers": [{"name": "main", "image": %q}]}}}}`, annotations, fields, image)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func stored(hash, fields string) *revision.Stored {
	return storedTemplate(hash, must(decodeDaemonSet(daemonSetJSON(hash, fields, ""))).Template)
}

func storedTemplate(hash string, template *cluster.Template) *revision.Stored {
	object := &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: hash, Labels: map[string]string{"app": "agent", appsv1.ControllerRevisionHashLabelKey: hash}},
		Data:       runtime.RawExtension{Raw: revision.Data(template)},
	}
	s := revision.NewStored(object)
	s.Owner = "ds"
	return s
}

func newScene() *scene {
	s := &scene{
		creator: cluster.StockUser,
		ds:      must(decodeDaemonSet(daemonSetJSON("v2", "", `"deprecated.daemonset.template.generation": "2"`))),
		history: []*revision.Stored{stored("v1", ""), stored("v2", "")},
		rules:   &v1alpha1.DaemonSetPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "agent", UID: "policy"}},
	}
	s.rules.Spec.Rollout = &v1alpha1.Rollout{}
	s.rules.Status.Mode = v1alpha1.ModeCompanion
	s.rules.Status.Memory = v1alpha1.Memory{DaemonSetUID: "ds", StableRevision: "v1", TargetRevision: "v2", Progress: &v1alpha1.Progress{}}
	for i := range 10 {
		node := &cluster.Node{Name: fmt.Sprint("node-", i), Ready: true}
		if i < 7 {
			node.Labels = cluster.NodeLabels{{Key: "pool", Value: "main"}}
		}
		s.fleet = append(s.fleet, node)
		s.running = append(s.running, &cluster.Pod{Node: node.Name, Meta: cluster.Meta{Namespace: "ns", Owner: "ds", Labels: map[string]string{"app": "agent"}}})
	}
	return s
}

func (s *scene) fails(question string) error {
	if s.broken == question {
		return errors.New("no answer about\n" + question)
	}
	return nil
}

func (s *scene) policy(_ context.Context, name types.NamespacedName) (*v1alpha1.DaemonSetPolicy, error) {
	if s.broken == "everything" {
		panic("a bug")
	}
	if name.String() != "ns/agent" {
		return nil, nil
	}
	return s.rules, s.fails("policy")
}

func (s *scene) clusterPolicies(context.Context) ([]*v1alpha1.ClusterDaemonSetPolicy, error) {
	return s.covering, s.fails("clusterPolicies")
}

func (s *scene) namespaceLabels(_ context.Context, name string) (map[string]string, error) {
	return map[string]string{"name": name}, s.fails("namespace")
}

func (s *scene) daemonSet(context.Context, types.NamespacedName) (*cluster.DaemonSet, error) {
	return s.ds, s.fails("daemonSet")
}

func (s *scene) revisions(_ context.Context, _, selector string) (listed []*revision.Stored, _ error) {
	for _, r := range s.history {
		if must(labels.Parse(selector)).Matches(labels.Set(r.Labels)) {
			listed = append(listed, r)
		}
	}
	return listed, s.fails("revisions")
}

func (s *scene) mayKeep(name types.NamespacedName) bool {
	return slices.ContainsFunc(s.history, func(r *revision.Stored) bool { return r.KeptFor == name.Name })
}

func (s *scene) node(_ context.Context, name string) (*cluster.Node, error) {
	for _, node := range s.fleet {
		if node.Name == name {
			return node, s.fails("node")
		}
	}
	return nil, s.fails("node")
}

func (s *scene) nodes(context.Context) ([]*cluster.Node, error) { return s.fleet, s.fails("nodes") }

func (s *scene) pods(_ context.Context, _ *cluster.DaemonSet, node string) ([]*cluster.Pod, error) {
	elsewhere := func(pod *cluster.Pod) bool { return node != "" && pod.Node != node }
	return slices.DeleteFunc(slices.Clone(s.running), elsewhere), s.fails("pods")
}

func (s *scene) hasLeader(context.Context) (bool, error) { return !s.leaderless, s.fails("leader") }

func (s *scene) mayReadRevisions(context.Context, authenticationv1.UserInfo, string) (bool, error) {
	return !s.unauthorized, s.fails("rights")
}

func (s *scene) prepare(_ context.Context, _ string, pod []byte) ([]byte, error) {
	if s.admit != nil {
		return s.admit(pod)
	}
	return pod, s.fails("prepare")
}

func decodeJSON[T any](t testing.TB, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return value
}
