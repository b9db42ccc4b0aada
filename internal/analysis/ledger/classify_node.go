package ledger

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/plan/work"
)

func (c *classifier) nodeGone() bool { return c.node == nil && c.pod.Node != "" }

// ineligible applies if the node was to have no pod.
func (c *classifier) ineligible() finding {
	// A DaemonSet controller leaves the bound pods of a node that is gone to the pod garbage collector.
	if c.nodeGone() && !c.pod.Bound {
		return nodeRemoved
	}
	if reasons := c.removalReasons(c.target.spec()); len(reasons) > 0 {
		return c.ineligibleFor(work.RemovalCause(reasons[0].Code), reasons)
	}
	return finding{}
}

// removalReasons returns the reasons for which the node must have no pod of a spec. The spec may be nil.
func (c *classifier) removalReasons(spec *corev1.PodSpec) []placement.Reason {
	if spec == nil || c.node == nil {
		return nil
	}
	if verdict := placement.NewRules(spec, c.rules().Eligibility).Judge(c.node); verdict.Outcome == placement.Remove {
		return verdict.Deciding()
	}
	return nil
}

// ineligibleFor names the label or taint that cost a node its pod, and says whether the node or the template changed.
func (c *classifier) ineligibleFor(cause work.Cause, reasons []placement.Reason) finding {
	f := finding{cause: cause, detail: placement.Verdict{Outcome: placement.Remove, Reasons: reasons}.String()}
	reason := reasons[0]
	switch {
	case cause == work.CauseCordon:
		return f
	case reason.Code == placement.Taint:
		f.taint = reason.Taint.ToString()
	default:
		// Of several affinity terms, name the one that held until just now.
		reason = reasons[max(0, slices.IndexFunc(reasons, c.labelJustChanged))]
		f.label = reason.Key
	}
	same := func(r placement.Reason) bool {
		return r.Code == reason.Code && r.Key == reason.Key && (r.Taint == nil || r.Taint.MatchTaint(reason.Taint))
	}
	// The pod's own template once fitted the node. If it no longer does, for the same reason, the node has changed.
	switch {
	case slices.ContainsFunc(c.removalReasons(c.own.spec()), same):
		f.changed, f.detail = v1alpha1.ChangedNode, "the node changed: "+f.detail
	case c.own.spec() != nil && slices.ContainsFunc(c.removalReasons(c.target.spec()), same):
		f.changed, f.detail = v1alpha1.ChangedTemplate, "the template changed: "+f.detail
	}
	return f
}

func (c *classifier) labelJustChanged(r placement.Reason) bool {
	if c.node == nil || c.previousNode == nil {
		return false
	}
	was, had := c.previousNode.Labels.Lookup(r.Key)
	is, has := c.node.Labels.Lookup(r.Key)
	return was != is || had != has
}

// evictedForTaint names the taint for which Kubernetes' taint manager deleted the pod, if the node still shows it.
func (c *classifier) evictedForTaint() finding {
	if reasons := slices.DeleteFunc(c.removalReasons(c.target.spec()), func(r placement.Reason) bool { return r.Code != placement.Taint }); len(reasons) > 0 {
		return c.ineligibleFor(work.CauseTaint, reasons)
	}
	if own := c.own.spec(); own != nil && c.node != nil {
		for _, taint := range c.node.Taints {
			toleratedForGood := func(t corev1.Toleration) bool {
				return t.TolerationSeconds == nil && t.ToleratesTaint(logr.Discard(), &taint, true)
			}
			if taint.Effect == corev1.TaintEffectNoExecute && !slices.ContainsFunc(placement.Tolerations(own), toleratedForGood) {
				return finding{cause: work.CauseTaint, detail: "Kubernetes evicted the pod from a node with taint " + taint.ToString(), taint: taint.ToString()}
			}
		}
	}
	return finding{cause: work.CauseTaint, detail: taintEviction}
}

const taintEviction = "Kubernetes evicted the pod for a NoExecute taint"
