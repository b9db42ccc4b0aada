package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/model/workload"
)

// neighbours run the pods of other workloads in a rig, as API objects. What the daemon does to those on its node follows from
// its image, IMAGE[-DELAY]: cuts makes them unready, blocks keeps new ones from starting, hiccup makes them unready for that long,
// and deadlocks sets the node's condition KernelDeadlock. Another image undoes all but the last.
type neighbours struct {
	r     *rig
	index *workload.Index
	apps  map[string]*app
	on    map[string][]*neighbour
	// effects has what the daemon does to each node just now.
	effects map[string]string
	// canaries are those of other DaemonSets.
	canaries []string
	serial   int
}

// app is a workload. A spared one does not need the daemon.
type app struct {
	namespace, name, kind string
	version               int
	spared                bool
	// A new pod has no container for pull, and is then not Ready for warmUp.
	pull, warmUp time.Duration
	pods         []*neighbour
}

type neighbour struct {
	app     *app
	node    string
	uid     types.UID
	version int
	created time.Time
	// faults counts its own reasons not to be Ready.
	faults               int
	running, ready, gone bool
	runningSince, since  time.Time
	indexed              workload.Pod
}

// others returns the rig's neighbours. The first call restarts the planner, so that it sees them.
func (r *rig) others() *neighbours {
	if r.neighbours != nil {
		return r.neighbours
	}
	n := &neighbours{r: r, index: workload.NewIndex(), apps: map[string]*app{}, on: map[string][]*neighbour{}, effects: map[string]string{}}
	r.neighbours, r.options.Neighbours.Pods = n, n.index
	r.options.Neighbours.Canaries = func(*cluster.DaemonSet) []string { return n.canaries }
	r.SetOptions(r.options)
	r.caughtUpAt = time.Time{}
	started := r.Started
	r.Started = func(pod *cluster.Pod, rev *revision.Revision) {
		started(pod, rev)
		n.daemonStarted(pod, imageOf(rev.Template))
	}
	return n
}

func (n *neighbours) daemonStarted(pod *cluster.Pod, image string) {
	effect, rest, _ := strings.Cut(image, "-")
	delay, _ := time.ParseDuration(rest)
	after := func(delay time.Duration, effect string) {
		n.r.After(delay, func() {
			if n.r.Pods[pod.UID] != nil {
				n.affect(pod.Node, effect)
			}
		})
	}
	switch effect {
	case "hiccup":
		after(0, "cuts")
		after(startTime+delay, "")
	case "cuts", "blocks":
		after(startTime+delay, effect)
	case "deadlocks":
		n.r.After(startTime+delay, func() { n.r.setCondition(pod.Node, "KernelDeadlock", true) })
	default:
		after(startTime, "")
	}
}

func (r *rig) setCondition(name string, kind corev1.NodeConditionType, holds bool) {
	node := *r.Nodes[name]
	node.Conditions = slices.DeleteFunc(slices.Clone(node.Conditions), func(c cluster.Condition) bool { return c.Type == kind })
	if holds {
		node.Conditions = append(node.Conditions, cluster.Condition{Type: kind, Since: r.Now})
	}
	r.SetNode(&node)
}

func (n *neighbours) affect(node, effect string) {
	if n.effects[node] != effect {
		n.effects[node] = effect
		n.syncNode(node)
	}
}

func (n *neighbours) syncNode(node string) {
	for _, p := range n.on[node] {
		n.sync(p)
	}
}

func (n *neighbours) add(a *app, node string) *neighbour {
	n.serial++
	p := &neighbour{app: a, node: node, uid: types.UID(fmt.Sprint("neighbour-", n.serial)), version: a.version, created: n.r.Now, since: n.r.Now}
	a.pods, n.on[node] = append(a.pods, p), append(n.on[node], p)
	n.sync(p)
	n.r.After(a.pull, func() { n.sync(p) })
	return p
}

func (n *neighbours) remove(p *neighbour) {
	is := func(other *neighbour) bool { return other == p }
	p.gone, p.app.pods, n.on[p.node] = true, slices.DeleteFunc(p.app.pods, is), slices.DeleteFunc(n.on[p.node], is)
	n.sync(p)
}

func (n *neighbours) fault(p *neighbour, delta int) {
	p.faults = max(p.faults+delta, 0)
	n.sync(p)
}

// sync brings a pod's status up to date, and tells the planner as the controller would.
func (n *neighbours) sync(p *neighbour) {
	now, node, effect := n.r.Now, n.r.Nodes[p.node], n.effects[p.node]
	if p.app.spared {
		effect = ""
	}
	up := node != nil && node.Ready
	if !p.running && up && effect != "blocks" && now.Sub(p.created) >= p.app.pull {
		p.running, p.runningSince = true, now
		n.r.After(p.app.warmUp, func() { n.sync(p) })
	}
	if ready := p.running && up && now.Sub(p.runningSince) >= p.app.warmUp && p.faults == 0 && effect != "cuts"; ready != p.ready {
		p.ready, p.since = ready, now
	}
	var next workload.Pod
	if !p.gone {
		next = workload.NewPod(p.object())
	}
	if n.index.Replace(p.indexed, &next, now) {
		n.r.NeighbourChanged(p.node)
	}
	p.indexed = next
}

// forget makes the index again from the pods' statuses, as a new process would.
func (n *neighbours) forget() {
	for _, pods := range n.on {
		for _, p := range pods {
			n.index.Replace(p.indexed, &workload.Pod{}, n.r.Now)
			p.indexed = workload.NewPod(p.object())
			n.index.Add(p.indexed)
		}
	}
}

func (p *neighbour) object() *corev1.Pod {
	a, hash := p.app, fmt.Sprint("h", p.version)
	owner := metav1.OwnerReference{Kind: a.kind, Name: a.name, UID: types.UID(a.namespace + a.name), Controller: new(true)}
	label := appsv1.ControllerRevisionHashLabelKey
	if a.kind == "Deployment" {
		owner.Kind, owner.Name, label = "ReplicaSet", a.name+"-"+hash, appsv1.DefaultDeploymentUniqueLabelKey
	}
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(p.since)}
	if p.ready {
		ready.Status = corev1.ConditionTrue
	}
	phase, state := corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}
	if p.running {
		phase, state = corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: a.namespace, UID: p.uid, CreationTimestamp: metav1.NewTime(p.created),
			Labels: map[string]string{label: hash}, OwnerReferences: []metav1.OwnerReference{owner},
		},
		Spec:   corev1.PodSpec{NodeName: p.node},
		Status: corev1.PodStatus{Phase: phase, Conditions: []corev1.PodCondition{ready}, ContainerStatuses: []corev1.ContainerStatus{{Ready: p.ready, State: state}}},
	}
}

// do carries out one command, where NODES is `all` or a list with commas:
//
//	app NAMESPACE/NAME add NODES [KIND|spared|slow]... one more pod on each node
//	app NAMESPACE/NAME fail|recover|remove NODES      app NAMESPACE/NAME release (its new pods are of another revision)
//	app canaries NODES                                those of other DaemonSets
func (n *neighbours) do(args []string) {
	if args[0] == "canaries" {
		n.canaries = strings.Split(args[1], ",")
		return
	}
	a := n.apps[args[0]]
	if a == nil {
		namespace, name, _ := strings.Cut(args[0], "/")
		a = &app{namespace: namespace, name: name, kind: "Deployment", pull: time.Second, warmUp: 2 * time.Second}
		n.apps[args[0]] = a
	}
	if args[1] == "release" {
		a.version++
		return
	}
	nodes := strings.Split(args[2], ",")
	if args[2] == "all" {
		nodes = n.r.nodeNames()
	}
	for _, option := range args[3:] {
		switch option {
		case "spared":
			a.spared = true
		case "slow":
			a.warmUp = 8 * time.Minute
		default:
			a.kind = option
		}
	}
	if args[1] == "add" {
		for _, node := range nodes {
			n.add(a, node)
		}
		return
	}
	for _, p := range slices.Clone(a.pods) {
		switch {
		case !slices.Contains(nodes, p.node):
		case args[1] == "remove":
			n.remove(p)
		default:
			n.fault(p, map[string]int{"fail": 1, "recover": -1}[args[1]])
		}
	}
}
