package apply

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/text"
)

// SelectorChanged is the refusal of a manifest that changes the spec.selector of a live DaemonSet.
func SelectorChanged(wanted manifest.Document, live *unstructured.Unstructured) error {
	fault := manifest.Fault{Path: manifest.Path{"spec", "selector"}, Cause: "it differs from the one in the cluster, and is immutable", Fix: "keep the old one"}
	before, errBefore := cluster.NewDaemonSet(live)
	after, errAfter := cluster.NewDaemonSet(wanted.Object)
	if errBefore == nil && errAfter == nil && !before.SelectsAll {
		orphan := before.Commands().Kubectl("delete", "--cascade=orphan")
		fault.Fix += ", or hand the running pods over to a new DaemonSet, which then replaces them within its budget: run " +
			text.Inline(orphan) + ", then " + text.Inline(relabel(before, after)) + ", and apply the manifest"
	}
	return wanted.Refuse(fault)
}

// relabel writes the command after which a new DaemonSet adopts the orphaned pods of an old one, and does not start a second
// pod beside each. It changes only the labels that the new selector reads.
func relabel(before, after *cluster.DaemonSet) string {
	var edits []string
	requirements, _ := after.Selector.Requirements()
	for _, requirement := range requirements {
		key := requirement.Key()
		value, wanted := after.Template.Typed.Labels[key]
		if _, present := before.Template.Typed.Labels[key]; wanted {
			edits = append(edits, key+"="+value)
		} else if present {
			edits = append(edits, key+"-")
		}
	}
	// The new DaemonSet counts its templates from 1 again, and would take a pod with that number for one of its own.
	edits = append(slices.Compact(edits), cluster.GenerationLabel+"-")
	// A Deployment's pods may have the same labels, but not this one.
	selector := before.Selector.String() + "," + appsv1.ControllerRevisionHashLabelKey
	return text.CommandLine("kubectl", append([]string{"label", "pods", "-n", before.Namespace, "-l", selector, "--overwrite"}, edits...)...)
}
