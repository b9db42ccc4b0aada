package cluster

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CordonMark lists those for whom rollcall has cordoned a node. It is written with the cordon, and the last to leave it uncordons.
const CordonMark = MarkPrefix + "cordoned-for"

const (
	// ownManager is the field manager of rollcall's writes.
	ownManager = "rollcall"
	// kuredRebooting is on a node from before kured cordons it until after its reboot. Kured lifts no cordon that it found.
	kuredRebooting = "weave.works/kured-reboot-in-progress"
)

// Holder is on whose behalf a node is cordoned. The value of CordonMark is a list of them, with commas between.
type Holder struct {
	Namespace, DaemonSet string
	// Roll is set for `rollcall roll`, whose slots are stored nowhere.
	Roll bool
}

const rollPrefix = "roll:"

// String returns the holder as the mark has it.
func (h Holder) String() string {
	if h.Roll {
		return rollPrefix + h.Namespace + "/" + h.DaemonSet
	}
	return h.Namespace + "/" + h.DaemonSet
}

// CordonHolders returns those that the node's CordonMark names.
func (n *Node) CordonHolders() (holders []Holder) {
	for item := range strings.FieldsFuncSeq(n.Marks[CordonMark], func(r rune) bool { return r == ',' }) {
		name, roll := strings.CutPrefix(item, rollPrefix)
		namespace, daemonSet, _ := strings.Cut(name, "/")
		holders = append(holders, Holder{namespace, daemonSet, roll})
	}
	return holders
}

func joinHolders(holders []Holder) string {
	names := make([]string, len(holders))
	for i, h := range holders {
		names[i] = h.String()
	}
	return strings.Join(names, ",")
}

// CordonedByRollcall reports whether the node's cordon is rollcall's alone.
func (n *Node) CordonedByRollcall() bool {
	return n.Cordoned && n.Marks[CordonMark] != "" && !n.CordonTaken
}

// noteCordon reads what others have to do with a cordon that has rollcall's mark.
func (n *Node) noteCordon(node *corev1.Node) {
	if !n.Cordoned || n.Marks[CordonMark] == "" {
		return
	}
	n.Rebooting = node.Annotations[kuredRebooting] != ""
	n.CordonTaken = slices.ContainsFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		var owned struct {
			Spec struct {
				Unschedulable *struct{} `json:"f:unschedulable"`
			} `json:"f:spec"`
		}
		return entry.Manager != ownManager && entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) == nil && owned.Spec.Unschedulable != nil
	})
}

// CordonFor returns the patch after which the node stays cordoned for a holder. It is nil if the node is so already, or has
// someone else's cordon, which rollcall must not come to lift.
func (n *Node) CordonFor(h Holder) *NodePatch {
	patch, holders := &NodePatch{UID: n.UID}, n.CordonHolders()
	switch {
	case !n.Cordoned:
		// Any mark is that of a cordon which someone has lifted.
		patch.Cordon, holders = new(true), nil
	case !n.CordonedByRollcall() || slices.Contains(holders, h):
		return nil
	}
	patch.Marks = map[string]MarkChange{CordonMark: {n.Marks[CordonMark], joinHolders(append(holders, h))}}
	return patch
}

// ReleaseCordon returns the patch that takes the holders for which leaves is true out of CordonMark; nil if there is nothing to do
// yet. With the last holder of rollcall's own cordon that goes too, though not while another tool reboots the node behind it.
func (n *Node) ReleaseCordon(leaves func(Holder) bool) *NodePatch {
	holders := n.CordonHolders()
	left := slices.DeleteFunc(slices.Clone(holders), leaves)
	uncordons := len(left) == 0 && n.CordonedByRollcall()
	if len(left) == len(holders) || (uncordons && n.Rebooting) {
		return nil
	}
	patch := &NodePatch{UID: n.UID, Marks: map[string]MarkChange{CordonMark: {n.Marks[CordonMark], joinHolders(left)}}}
	if uncordons {
		patch.Cordon = new(false)
	}
	return patch
}

// Uncordons reports whether the patch lifts a cordon.
func (p *NodePatch) Uncordons() bool { return p.Cordon != nil && !*p.Cordon }
