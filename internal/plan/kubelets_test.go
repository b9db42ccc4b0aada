package plan_test

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/sim"
	"rollcall.dev/rollcall/internal/model/cluster"
)

const (
	startTime    = 2 * time.Second
	stopTime     = time.Second
	crashPeriod  = 10 * time.Second
	lateFailure  = 40 * time.Second
	laterFailure = 5 * time.Minute
	flapTime     = 3 * time.Second
	maxCrashes   = 5
)

// kubelets run a simulated cluster's pods. A pod behaves as it is told, else as its node is told, else as its image is named:
// crash, unready, late (crashes after a while), flap (is Ready for a moment before each crash), blip (restarts once, too briefly
// to be unready), stuck (never starts), fatal (takes its node down after a while), lethal (does so at once), panic (reboots it
// after a while), wobble (is unready now and then), huge (does not fit), missing or invalid (cannot be pulled), evict, collected
// (is failed by the pod garbage collector), pressure (is evicted for the node's sake) or succeed. Anything else is healthy.
type kubelets struct {
	c            *sim.Cluster
	running      map[types.UID]*container
	nodeBehavior map[string]string
}

type container struct {
	image, behavior string
	since           time.Time
	priorRestarts   int32
}

func newKubelets(c *sim.Cluster) kubelets {
	return kubelets{c: c, running: map[types.UID]*container{}, nodeBehavior: map[string]string{}}
}

func (k kubelets) podsOn(node string) []*cluster.Pod {
	var pods []*cluster.Pod
	for _, pod := range k.c.Pods {
		if pod.Node == node {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, cluster.ComparePods)
	return pods
}

func (k kubelets) start(pod *cluster.Pod, image string) {
	k.running[pod.UID] = &container{image: image, since: k.c.Now}
	k.tick(pod.UID)
}

func (k kubelets) stop(pod *cluster.Pod) { k.c.After(stopTime, func() { k.tick(pod.UID) }) }

func (k kubelets) behave(uid types.UID, behavior string) {
	c := k.running[uid]
	c.behavior, c.since, c.priorRestarts = behavior, k.c.Now.Add(-startTime), k.c.Pods[uid].Restarts
	k.tick(uid)
}

func (k kubelets) tickNode(name string) {
	for _, pod := range k.podsOn(name) {
		k.tick(pod.UID)
	}
}

// power takes a node down or brings it back, with the taint that Kubernetes would give it.
func (k kubelets) power(name string, up bool) {
	if k.c.Nodes[name] == nil {
		return
	}
	node := *k.c.Nodes[name]
	node.Ready, node.ShuttingDown = up, false
	node.Taints = slices.DeleteFunc(slices.Clone(node.Taints), func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnreachable })
	if !up {
		node.Taints = append(node.Taints, corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule})
	}
	k.c.SetNode(&node)
	k.tickNode(name)
}

// reboot takes a node down without warning and brings it back. Its containers start again, and nothing but the boot ID says why.
func (k kubelets) reboot(name string, downtime time.Duration) {
	if node := k.c.Nodes[name]; node == nil || !node.Ready {
		return
	}
	k.power(name, false)
	k.c.After(downtime, func() {
		if k.c.Nodes[name] == nil {
			return
		}
		node := *k.c.Nodes[name]
		node.BootID += "+"
		k.c.SetNode(&node)
		for _, pod := range k.podsOn(name) {
			if c := k.running[pod.UID]; pod.Phase == corev1.PodRunning {
				c.since, c.priorRestarts = k.c.Now, pod.Restarts+1
				k.c.ChangePod(pod.UID, func(pod *cluster.Pod) { k.restarted(pod, c.priorRestarts, false) })
			}
		}
		k.power(name, true)
	})
}

// shutDown has a node end its pods, reject new ones for a while, and then go silent.
func (k kubelets) shutDown(name string) {
	set := func(shuttingDown bool) {
		if node := k.c.Nodes[name]; node != nil && node.ShuttingDown != shuttingDown {
			next := *node
			next.Ready, next.ShuttingDown = false, shuttingDown
			k.c.SetNode(&next)
			k.tickNode(name)
		}
	}
	if k.c.Nodes[name].Ready {
		set(true)
		k.c.After(20*time.Second, func() { set(false) })
	}
}

// restarted gives a pod a count of restarts, the last of them just now.
func (k kubelets) restarted(pod *cluster.Pod, count int32, crashed bool) {
	if count == pod.Restarts {
		return
	}
	pod.Restarts, pod.Restarted = count, &cluster.Restarted{Most: count, At: k.c.Now}
	if crashed && count > 1 {
		pod.Restarted.LoopsUntil = k.c.Now.Add(5 * time.Minute)
	}
}

// leave removes a node, and later its pods, as the pod garbage collector would.
func (k kubelets) leave(name string) {
	k.c.RemoveNode(name)
	for _, pod := range k.podsOn(name) {
		k.c.After(40*time.Second, func() { k.c.RemovePod(pod.UID) })
	}
}

// tick brings a pod's status up to date, and has itself called when that will next change.
func (k kubelets) tick(uid types.UID) {
	pod := k.c.Pods[uid]
	if pod == nil || pod.Finished() {
		return
	}
	node, next := k.c.Nodes[pod.Node], *pod
	switch {
	case node == nil:
		return
	case node.ShuttingDown && pod.Created.Equal(k.c.Now):
		k.c.After(time.Second, func() { k.tick(uid) })
	case node.ShuttingDown && !pod.Terminating:
		next.Bound, next.Ready, next.Phase = true, false, corev1.PodFailed
		next.Trouble, next.EndedBy = &cluster.Trouble{Kind: cluster.PodFailed}, cluster.NodeShutdown
	case node.Down():
		next.Bound, next.Ready = true, false
	case pod.Terminating:
		k.c.RemovePod(uid)
		return
	default:
		if after := k.run(&next); after > 0 {
			k.c.After(after, func() { k.tick(uid) })
		}
	}
	if next.Ready != pod.Ready {
		next.ReadySince = k.c.Now
	}
	if next.Ready != pod.Ready || next.Bound != pod.Bound || next.Phase != pod.Phase || next.Restarts != pod.Restarts || (next.Trouble == nil) != (pod.Trouble == nil) {
		k.c.SetPod(&next)
	}
}

func (k kubelets) run(pod *cluster.Pod) (again time.Duration) {
	c := k.running[pod.UID]
	behavior, _, _ := strings.Cut(c.image, "-")
	for _, told := range []string{k.nodeBehavior[pod.Node], c.behavior} {
		if told != "" {
			behavior = told
		}
	}
	if behavior == "huge" && !pod.Bound {
		pod.Trouble = &cluster.Trouble{Kind: cluster.Unschedulable}
		return 0
	}
	if behavior == "missing" || behavior == "invalid" {
		pod.Bound, pod.Ready, pod.Trouble = true, false, &cluster.Trouble{Kind: cluster.ImagePull, Container: "agent"}
		return 0
	}
	age := k.c.Now.Sub(c.since)
	if pod.Bound, pod.Trouble = true, nil; age < startTime || behavior == "stuck" {
		pod.Ready = false
		return startTime - age
	}
	pod.Phase, pod.Ready = corev1.PodRunning, false
	switch behavior {
	case "late", "fatal", "blip", "panic":
		age -= lateFailure
	case "later":
		// It outlasts a default soak, but not the probation.
		age -= laterFailure
	}
	if age < 0 {
		pod.Ready = true
		return -age
	}
	switch behavior {
	case "crash", "late", "later":
		crashes := min(int32(age/crashPeriod), maxCrashes)
		k.restarted(pod, c.priorRestarts+crashes, true)
		pod.Trouble = &cluster.Trouble{Kind: cluster.CrashLoop, Container: "agent"}
		if crashes < maxCrashes {
			return crashPeriod - age%crashPeriod
		}
	case "flap":
		age -= startTime
		crashes := min(int32(age/crashPeriod), maxCrashes)
		k.restarted(pod, c.priorRestarts+crashes, true)
		if pod.Ready = crashes < maxCrashes && age%crashPeriod < flapTime; pod.Ready {
			return flapTime - age%crashPeriod
		}
		if pod.Trouble = (&cluster.Trouble{Kind: cluster.CrashLoop, Container: "agent"}); crashes < maxCrashes {
			return crashPeriod - age%crashPeriod
		}
	case "blip":
		k.restarted(pod, c.priorRestarts+1, true)
		pod.Ready = true
	case "pressure":
		pod.Phase, pod.Trouble, pod.EndedBy = corev1.PodFailed, &cluster.Trouble{Kind: cluster.Evicted}, cluster.NodePressure
	case "collected":
		pod.Phase, pod.Trouble, pod.EndedBy = corev1.PodFailed, &cluster.Trouble{Kind: cluster.PodFailed}, cluster.NodeRemoval
	case "panic":
		k.c.After(0, func() { k.reboot(pod.Node, time.Minute) })
	case "wobble":
		if pod.Ready = age/lateFailure%2 == 0; !pod.Ready {
			pod.Trouble = &cluster.Trouble{Kind: cluster.ProbeFailing, Container: "agent"}
		}
		return lateFailure - age%lateFailure
	case "fatal", "lethal":
		c.behavior = "unready"
		k.c.After(0, func() { k.power(pod.Node, false) })
	case "unready", "huge":
		if pod.Trouble = (&cluster.Trouble{Kind: cluster.ProbeFailing, Container: "agent"}); !pod.ReadySince.After(pod.Created) {
			pod.Trouble.From = pod.Created
		}
	case "evict":
		pod.Phase, pod.Trouble = corev1.PodFailed, &cluster.Trouble{Kind: cluster.Evicted}
	case "succeed":
		pod.Phase, pod.Trouble = corev1.PodSucceeded, &cluster.Trouble{Kind: cluster.PodSucceeded}
	default:
		pod.Ready = true
	}
	return 0
}
