package gate

import (
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/check"
	"rollcall.dev/rollcall/internal/plan/view"
)

// Node is what a NodeGate sees.
type Node struct {
	*view.Node

	// SlotSince is when the node's slot was given; zero if it holds none.
	SlotSince time.Time
	// Excused is set while what happens on the node says nothing about the revision.
	Excused bool
	// Earlier is the record from the node's last assessment; zero if the gates did not judge it then.
	Earlier Record
}

// NodeGates are gates that must all pass.
type NodeGates []NodeGate

// Judge returns the result of all the gates together, and the node's new record.
func (gates NodeGates) Judge(n Node) (Result, Record) {
	result, record := pass, Record{}
	for _, g := range gates {
		result = result.with(g, g.JudgeNode(n, &record))
	}
	return result, record
}

// fail returns a failure, with what is visibly wrong with the node's pod.
func (n Node) fail(reason v1alpha1.Reason, detail string) Result {
	pod := n.WantedPod()
	if pod == nil {
		pod = n.Pod()
	}
	switch {
	case pod != nil && pod.Terminating:
		detail += ": pod " + pod.Name + " is still terminating"
	case pod != nil && pod.Trouble != nil:
		detail += ": " + pod.Trouble.String()
	case n.Writes.CreateError != "":
		detail += ": " + n.Writes.CreateError
	}
	return Result{State: check.Fail, Reason: reason, Detail: detail}
}
