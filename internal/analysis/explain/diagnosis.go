package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/slot"
	"rollcall.dev/rollcall/internal/text"
)

// Verdict is what the evidence points to as the cause.
type Verdict string

// The values of Verdict.
const (
	BadRelease Verdict = "BadRelease"
	BadNode    Verdict = "BadNode"
	// Incompatible means that the daemon fails on one kind of node, such as an architecture or a kernel, and works on the rest.
	Incompatible Verdict = "Incompatible"
	// Unclear means that the pods are too few, or too alike, to tell. The message says what is known.
	Unclear Verdict = "Unclear"
)

// Diagnosis tells a bad release from a bad node.
type Diagnosis struct {
	Verdict Verdict `json:"verdict"`
	// Message is the evidence.
	Message string `json:"message"`
	// Command undoes a bad release, where a person has to.
	Command string `json:"command,omitempty"`
	// Nodes are those that the verdicts BadNode and Incompatible blame.
	Nodes []string `json:"-"`
}

func verdict(v Verdict, format string, args ...any) *Diagnosis {
	return &Diagnosis{Verdict: v, Message: fmt.Sprintf(format, args...)}
}

func nodes(n int) string { return text.Count(n, "node") }

// apartFromRollout returns a clause for faulty nodes that have nothing to do with where a paced rollout stands; otherwise nothing.
func (b *builder) apartFromRollout(e evidence) string {
	p, faulty := b.report.Policy, slices.Concat(slices.Collect(maps.Values(e.faultyNodes))...)
	isFaulty := func(node string) bool { return slices.Contains(faulty, node) }
	switch {
	case !b.paced() || slices.ContainsFunc(b.report.Nodes, func(n Node) bool { return n.Updated && isFaulty(n.Name) }):
		return ""
	case p.Failure != nil && !slices.ContainsFunc(p.Failure.Nodes, isFaulty):
		return ", which is not why the release failed"
	case p.Phase == v1alpha1.PhaseProgressing && !slices.ContainsFunc(p.Steps, func(s slot.Position) bool { return isFaulty(s.Node) }):
		return ", which does not hold the rollout up"
	default:
		return ""
	}
}

func (b *builder) diagnose() {
	if p := b.report.Policy; p != nil && p.Failure != nil && p.Failure.Reason == v1alpha1.ReasonNodeWentDown {
		// The node is down, but the release may have done it; the policy's failure says so.
		return
	}
	e := b.gatherEvidence()
	d := b.weigh(e)
	if d != nil && (d.Verdict == BadNode || d.Verdict == Incompatible) {
		for _, node := range slices.Concat(e.current.suspects, e.old.suspects) {
			d.Nodes = append(d.Nodes, node.Name)
		}
	}
	var phrases []string
	for _, fault := range slices.Sorted(maps.Keys(e.faultyNodes)) {
		verb := " are "
		if len(e.faultyNodes[fault]) == 1 {
			verb = " is "
		}
		phrases = append(phrases, text.Names(e.faultyNodes[fault], briefNames)+verb+fault)
	}
	switch own := strings.Join(phrases, "; "); {
	case own == "":
	case d == nil:
		d = &Diagnosis{Verdict: BadNode, Message: own + b.apartFromRollout(e)}
	default:
		d.Message += "; also, " + own
	}
	switch {
	case d != nil && d.Verdict == BadNode:
		d.Nodes = slices.Concat(d.Nodes, e.faultyNodes[failsOthers])
	case d == nil || d.Verdict != BadRelease:
	case b.paced():
		d.Command = b.report.Policy.WayBack
	case len(e.old.good) > 0:
		if to := b.survey.History.MostRun(b.survey.OutdatedHashes); to != nil {
			d.Command = b.survey.History.Undo(to.Hash())
		}
	}
	b.report.Diagnosis = d
}

// weigh compares the failing pods with the working ones: by their nodes, and then by their revisions. It is nil when none fails.
func (b *builder) weigh(e evidence) *Diagnosis {
	bad, good := slices.Concat(e.current.suspects, e.old.suspects), slices.Concat(e.current.good, e.old.good)
	if len(e.current.bad)+len(e.old.bad) == 0 {
		return nil
	}
	// Until the new revision works somewhere, or an older one fails, the nodes that have tried it may just happen to be alike.
	onlyTried := len(e.current.good)+len(e.old.bad) == 0
	switch differ := contrasts(bad, good); {
	case len(differ) > 0 && differ[0].cause && onlyTried:
		return verdict(Unclear, "the new revision fails on the %s that tried it, while older pods are available on %d; but only the former have %s",
			nodes(len(bad)), len(good), describeContrasts(differ))
	case len(differ) > 0 && !onlyTried:
		return byKindOfNode(differ, len(bad), len(good))
	}
	if differ := contrasts(e.current.suspects, e.current.good); len(differ) > 0 && len(e.current.suspects) > 1 && slices.ContainsFunc(e.old.good, differ[0].fails) {
		return verdict(BadRelease, "the new revision fails on the nodes with %s, where older pods work", describeContrasts(differ))
	}
	// Where every reason names its cause, there is nothing to add, unless it is that the release brought that cause.
	if d := b.byRevision(e); len(bad) > 0 || d.Verdict == BadRelease {
		return d
	}
	return nil
}

// byKindOfNode judges a daemon that fails on nodes which differ from all those where it works.
func byKindOfNode(differ []contrast, bad, good int) *Diagnosis {
	first := differ[0]
	d := verdict(Unclear, "the pod fails on %s with %s, and works on %d", nodes(first.nodes), describeContrasts(differ), good)
	if first.cause {
		d.Message += " with " + text.Names(first.working, briefNames)
	}
	if others := bad - first.nodes; others > 0 {
		d.Message += "; it also fails on " + text.Count(others, "other node")
	}
	switch {
	case first.platform != "" && bad+good > 2:
		d.Verdict = Incompatible
		d.Message += "; use an image that is built for " + strings.Join(first.failing, " and ") + ", or leave those nodes out by the label " + first.platform
	case first.cause && !first.slight && bad > 1 && good > 1:
		d.Verdict = Incompatible
		d.Message += "; check what the daemon supports, or leave those nodes out"
	case !first.cause:
		d.Message += "; nothing known of their platform or versions tells them apart, so look at what else they share"
	}
	return d
}

// recentRelease is for how long failing pods are blamed on their revision, with no older pod to compare them with.
const recentRelease = time.Hour

// byRevision compares the template's pods with each other and with the older ones.
func (b *builder) byRevision(e evidence) *Diagnosis {
	bad, good, oldBad, oldGood := len(e.current.bad), len(e.current.good), len(e.old.bad), len(e.old.good)
	outweighs := func(many, few int) bool { return many >= 2*few }
	p := b.report.Policy
	failedByPolicy := p != nil && p.Failure != nil && p.Failure.Reason != v1alpha1.ReasonAborted
	justReleased := failedByPolicy || (len(b.survey.History.Earlier()) > 0 && !b.olderThan(recentRelease, e.current.oldestBad))
	switch {
	case bad == 0 && outweighs(oldGood, oldBad):
		return verdict(BadNode, "pods of older revisions fail on %s and work on %d", nodes(oldBad), oldGood)
	case bad == 0:
		return verdict(Unclear, "only pods of older revisions fail, on %s; the update may cure them", nodes(oldBad))
	case oldBad > oldGood || (oldBad > 0 && bad == 1 && good == 0 && !failedByPolicy):
		return verdict(Unclear, "old and new pods fail alike, on %s; look at what they share, such as a ConfigMap or a service", nodes(bad+oldBad))
	case good == 0 && bad == 1 && (oldGood > 1 || failedByPolicy):
		return verdict(BadRelease, "the new revision fails on the one node that has tried it, while older pods are available on %s", nodes(oldGood))
	case good == 0 && bad == 1 && oldGood == 1:
		return verdict(Unclear, "the new revision fails on one node, and an older pod works on the only other")
	case good == 0 && bad == 1:
		return verdict(Unclear, "the one pod fails, and there is no other to compare it with")
	case good == 0 && oldGood > 0:
		return verdict(BadRelease, "the new revision fails on all %d nodes that have tried it, while older pods are available on %s", bad, nodes(oldGood))
	case good == 0 && justReleased:
		return verdict(BadRelease, "the new revision fails on all %d nodes that have tried it", bad)
	case good == 0:
		return verdict(Unclear, "the pod fails on all %d nodes, and no other revision runs; look at what they share: the template, its configuration or a service", bad)
	case outweighs(bad, good) && (oldGood > 0 || justReleased):
		return verdict(BadRelease, "the new revision fails on %d of the %d nodes that have tried it", bad, bad+good)
	case p != nil && len(p.changedConfigMaps) > 0 && p.TargetRevision == p.StableRevision:
		return verdict(Unclear, "the pod fails on %s and works on %d, which may still have the earlier content of ConfigMap %s; look at that change first",
			nodes(bad), good, text.Names(p.changedConfigMaps, briefNames))
	case outweighs(good, bad):
		return verdict(BadNode, "the revision that fails on %s is available on %d", nodes(bad), good)
	default:
		return verdict(Unclear, "the revision fails on %s and works on %d, and nothing known of the nodes tells them apart", nodes(bad), good)
	}
}
