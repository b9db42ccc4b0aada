package preview

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/analysis/sim"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// kubelet is the scheduler and the kubelets of a run. Every pod that fits turns Ready and stays so. On a node that is
// down nothing starts and nothing stops, and a pod that is in trouble today stays in it.
type kubelet struct {
	sim      *sim.Cluster
	startups startups
	room     *room
	ready    func(node string)
	// pods lists by node every pod that the run has had, gone or not.
	pods map[string][]types.UID
	// pending are the pods that do not fit yet.
	pending map[types.UID]*cluster.Template
}

func newKubelet(c *sim.Cluster, startups startups, room *room, ready func(node string)) *kubelet {
	return &kubelet{sim: c, startups: startups, room: room, ready: ready, pods: map[string][]types.UID{}, pending: map[types.UID]*cluster.Template{}}
}

// has reports whether a node has such a pod now.
func (k *kubelet) has(node string, such func(*cluster.Pod) bool) bool {
	return slices.ContainsFunc(k.pods[node], func(uid types.UID) bool {
		pod := k.sim.Pods[uid]
		return pod != nil && such(pod)
	})
}

func (k *kubelet) up(node string) bool {
	return k.sim.Nodes[node] != nil && !k.sim.Nodes[node].Down()
}

// takeOver adds one of today's pods, and sees it through if it is starting or stopping.
func (k *kubelet) takeOver(pod *cluster.Pod) {
	k.pods[pod.Node] = append(k.pods[pod.Node], pod.UID)
	k.sim.SetPod(pod)
	switch {
	case pod.Terminating:
		k.stop(pod)
	case pod.Ready || pod.Finished() || k.sim.Now.Sub(pod.Created) > longestStartup:
	case pod.Trouble == nil || pod.Trouble.From.After(k.sim.Now):
		k.run(pod, max(time.Second, pod.Created.Add(k.startups.on(pod.Node)).Sub(k.sim.Now)))
	}
}

func (k *kubelet) start(pod *cluster.Pod, r *revision.Revision) {
	k.pods[pod.Node] = append(k.pods[pod.Node], pod.UID)
	k.schedule(pod, r.Template)
}

func (k *kubelet) schedule(pod *cluster.Pod, template *cluster.Template) {
	beside := k.has(pod.Node, func(other *cluster.Pod) bool { return other.UID != pod.UID && other.Bound && !other.Finished() })
	if shortages := k.room.fit(fitQuestion{template, pod.Node, beside}).shortages; len(shortages) > 0 {
		k.pending[pod.UID] = template
		k.sim.ChangePod(pod.UID, func(pod *cluster.Pod) {
			pod.Trouble = &cluster.Trouble{Kind: cluster.Unschedulable, Detail: describeShortages(shortages)}
		})
		return
	}
	delete(k.pending, pod.UID)
	k.sim.ChangePod(pod.UID, func(pod *cluster.Pod) { pod.Bound, pod.Trouble = true, nil })
	k.run(pod, k.startups.on(pod.Node))
}

func (k *kubelet) run(pod *cluster.Pod, after time.Duration) {
	if !k.up(pod.Node) {
		return
	}
	k.sim.After(after, func() {
		if now := k.sim.Pods[pod.UID]; now == nil || now.Terminating {
			return
		}
		k.sim.ChangePod(pod.UID, func(pod *cluster.Pod) {
			pod.Bound, pod.Phase, pod.Ready, pod.ReadySince, pod.Trouble = true, corev1.PodRunning, true, k.sim.Now, nil
		})
		k.ready(pod.Node)
	})
}

func (k *kubelet) stop(pod *cluster.Pod) {
	if !k.up(pod.Node) {
		return
	}
	k.sim.After(stopTime, func() {
		k.sim.RemovePod(pod.UID)
		for _, uid := range k.pods[pod.Node] {
			if waiting, template := k.sim.Pods[uid], k.pending[uid]; waiting != nil && template != nil {
				k.schedule(waiting, template)
			}
		}
	})
}

func describeShortages(shortages []capacity.Shortage) string {
	var phrases []string
	for _, shortage := range shortages {
		phrases = append(phrases, shortage.String())
	}
	return strings.Join(phrases, "; ")
}
