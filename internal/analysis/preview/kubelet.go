package preview

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/sim"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
)

// kubelet is the scheduler and the kubelets of a simulation. Every pod that nothing keeps from running turns Ready and stays so. On a node that is
// down nothing starts and nothing stops, and a pod that is in trouble today stays in it.
type kubelet struct {
	sim      *sim.Cluster
	startups startups
	fits     *fitCache
	ready    func(node string)
	// pods lists by node every pod that the simulation has had, gone or not.
	pods map[string][]types.UID
	// pending are the pods that cannot be scheduled yet.
	pending map[types.UID]*newPod
}

// has reports whether a node has a matching pod now.
func (k *kubelet) has(node string, matches func(*cluster.Pod) bool) bool {
	return slices.ContainsFunc(k.pods[node], func(uid types.UID) bool {
		pod := k.sim.Pods[uid]
		return pod != nil && matches(pod)
	})
}

func (k *kubelet) up(node string) bool {
	return k.sim.Nodes[node] != nil && !k.sim.Nodes[node].Down()
}

// addExisting adds a pod of the snapshot. If the pod is starting or stopping, it finishes that.
func (k *kubelet) addExisting(pod *cluster.Pod) {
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
	if trouble := k.pullTrouble(r); trouble != nil {
		k.sim.ChangePod(pod.UID, func(pod *cluster.Pod) { pod.Bound, pod.Trouble = true, trouble })
		return
	}
	k.schedule(pod, k.fits.podOf(r.Template))
}

func (k *kubelet) schedule(pod *cluster.Pod, admitted *newPod) {
	beside := k.has(pod.Node, func(other *cluster.Pod) bool { return other.UID != pod.UID && other.Bound && !other.Finished() })
	trouble := k.fits.trouble(fitKey{admitted, pod.Node, beside})
	bound := trouble == nil || trouble.Kind != cluster.Unschedulable
	if delete(k.pending, pod.UID); !bound {
		k.pending[pod.UID] = admitted
	}
	k.sim.ChangePod(pod.UID, func(pod *cluster.Pod) { pod.Bound, pod.Trouble = bound, trouble })
	if trouble == nil {
		k.run(pod, k.startups.on(pod.Node))
	}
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
			if waiting, admitted := k.sim.Pods[uid], k.pending[uid]; waiting != nil && admitted != nil {
				k.schedule(waiting, admitted)
			}
		}
	})
}

// join writes shortages or ports in one line.
func join[T fmt.Stringer](items []T, separator string) string {
	var phrases []string
	for _, item := range items {
		phrases = append(phrases, item.String())
	}
	return strings.Join(phrases, separator)
}
