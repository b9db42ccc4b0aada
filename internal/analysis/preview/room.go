package preview

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/internal/analysis/admit"
	"rollcall.dev/rollcall/internal/analysis/capacity"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/text"
)

// daemonPriority is the value that is advised for a daemon's class, where that is enough.
const daemonPriority = 1_000_000

func (p *previewer) warnNoRoom(due []string) {
	var full, crowded, preempting []string
	// A port that only the old pod holds has a warning of its own.
	besideOld := func(node string) []capacity.Shortage {
		shortages := p.fits.get(fitKey{p.fits.target, node, p.after.DaemonSet.Strategy.Surge}).shortages
		return slices.DeleteFunc(slices.Clone(shortages), func(lack capacity.Shortage) bool { return lack.Holder != nil })
	}
	for _, node := range due {
		switch {
		case len(p.fitOn(node).shortages) > 0:
			full = append(full, node)
		case len(besideOld(node)) > 0:
			crowded = append(crowded, node)
		case p.fits.get(fitKey{p.fits.target, node, p.after.DaemonSet.Strategy.Surge}).preempts:
			preempting = append(preempting, node)
		}
	}
	if len(full) > 0 {
		where := ""
		if p.result.Running > 0 {
			where = ", even with the old one gone"
		}
		p.warnNodes(WillNotFit, full, "the new pod will not fit on {nodes}"+where+p.example(full[0], p.fitOn(full[0]).shortages), p.roomFix(full))
	}
	if len(crowded) > 0 {
		p.warnNodes(WillNotFit, crowded, "the new pod will not fit beside the old one on {nodes}"+p.example(crowded[0], besideOld(crowded[0])),
			"set maxSurge: 0 and use maxUnavailable, or make room")
	}
	p.warnNodes(Preempts, preempting, "on {nodes} the new pod fits only by evicting pods of lower priority", "")
}

// example gives one node's shortages, and says so if the template does not show the amounts.
func (p *previewer) example(node string, shortages []capacity.Shortage) string {
	example, authored := " (on "+node+", "+join(shortages, "; "), capacity.NewDemand(p.fits.target.template).Requests
	for _, lack := range shortages {
		if own := authored[lack.Resource]; lack.Holder == nil && own.Cmp(lack.Want) < 0 {
			example += fmt.Sprintf("; the template requests %s %s, and admission adds the rest", &own, lack.Resource)
		}
	}
	return example + ")"
}

// roomFix offers only the ways that would help on some full nodes.
func (p *previewer) roomFix(full []string) string {
	var ways []string
	offer := func(more ...string) {
		for _, way := range more {
			if !slices.Contains(ways, way) {
				ways = append(ways, way)
			}
		}
	}
	for _, node := range full {
		for _, lack := range p.fitOn(node).shortages {
			switch {
			case lack.Holder != nil:
				offer("give one of the two pods another host port")
			case lack.Resource == corev1.ResourcePods:
				offer("make room")
			case lack.Allocatable.IsZero():
				offer("select only nodes that have " + string(lack.Resource))
			case lack.Want.Cmp(lack.Allocatable) > 0:
				offer("request less", "leave such nodes out")
			default:
				offer("request less", "make room")
			}
		}
	}
	if class := p.preemptingClass(full); class != "" {
		offer(class)
	}
	if last := len(ways) - 1; last > 0 {
		ways[last] = "or " + ways[last]
	}
	return strings.Join(ways, ", ")
}

// preemptingClass advises a priority class with which the pod fits all the nodes; empty if none would do. It never takes the place
// of a critical pod, and never that of another daemon or a host port's holder, which would have nowhere to go.
func (p *previewer) preemptingClass(full []string) string {
	pod := p.fits.target
	own := ptr.Deref(pod.Spec.Priority, 0)
	for _, value := range []int32{max(own, daemonPriority), admit.HighestUserPriority} {
		lacks := func(node string) bool {
			return slices.ContainsFunc(p.fitOn(node).shortages, func(lack capacity.Shortage) bool { return lack.Holder != nil }) ||
				len(p.fits.shortages(fitKey{pod, node, false}, func(other *corev1.Pod) bool { return yields(other, value) && !cluster.IsDaemon(other) })) > 0
		}
		if own > admit.HighestUserPriority || slices.ContainsFunc(full, lacks) {
			continue
		}
		amount := strconv.Itoa(int(value))
		class := admit.Ref{Kind: admit.PriorityClass, Name: "daemons-" + amount}
		way := "let it evict pods of lower priority: set priorityClassName: " + class.Name
		if presence := p.cluster.admission.Find(class).Presence; presence == admit.Missing || presence == admit.Unchecked {
			way += ", after " + text.Inline(text.CommandLine("kubectl", "create", "priorityclass", class.Name, "--value="+amount))
		}
		return way
	}
	return ""
}
