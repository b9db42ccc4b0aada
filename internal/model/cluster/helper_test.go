package cluster_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/model/cluster"
)

func TestAHelperPodsStageFollowsFromItsOwnContainers(t *testing.T) {
	waits := func(name, reason string) string {
		return "{name: " + name + ", state: {waiting: {reason: " + reason + "}}},"
	}
	const noProgram = "{name: image-0, state: {terminated: {reason: StartError, exitCode: 128}}},"
	for statuses, want := range map[string]struct {
		stage  cluster.HelperStage
		failed bool
	}{
		"":                                       {cluster.Unseen, false},
		waits("image-0", "ContainerCreating"):    {cluster.Accepted, false},
		waits("image-0", "PodInitializing"):      {cluster.Accepted, false},
		noProgram:                                {cluster.Pulled, false},
		waits("image-0", "CreateContainerError"): {cluster.Pulled, false},
		waits("image-0", "CreateContainerConfigError"):                           {cluster.Pulled, false},
		noProgram + waits("proxy", "ErrImagePull"):                               {cluster.Pulled, false},
		noProgram + waits("image-1", "ImagePullBackOff"):                         {cluster.Sandboxed, true},
		waits("image-0", "ErrImageNeverPull"):                                    {cluster.Sandboxed, true},
		"{name: image-0, state: {terminated: {reason: ContainerStatusUnknown}}}": {cluster.Accepted, false},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Labels: map[string]string{cluster.HelperLabel: "pre-pull"}, OwnerReferences: []metav1.OwnerReference{{Kind: cluster.HelperOwnerKind, Controller: new(true)}},
		}}
		if err := yaml.Unmarshal([]byte("["+statuses+"]"), &pod.Status.ContainerStatuses); err != nil {
			t.Fatal(err)
		}
		if got := cluster.NewHelper(pod); got.Stage != want.stage || (got.PullError != nil) != want.failed {
			t.Errorf("%s: got %+v, want %+v", statuses, got, want)
		}
	}
}
