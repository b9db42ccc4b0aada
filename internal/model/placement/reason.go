package placement

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Code is the kind of a reason. Its values appear in JSON output.
type Code string

// The values of Code.
const (
	NodeName     Code = "NodeName"
	NodeSelector Code = "NodeSelector"
	NodeAffinity Code = "NodeAffinity"
	Taint        Code = "Taint"
	// TaintTolerated notes a taint that only an automatic toleration allows.
	TaintTolerated Code = "TaintTolerated"
	// Cordoned, NotReady and Pressure arise only from a policy's spec.eligibility.
	Cordoned Code = "Cordoned"
	NotReady Code = "NotReady"
	Pressure Code = "Pressure"
	// firstInstall is in no node's eligibility, only in its goal. See Withheld.
	firstInstall Code = "FirstInstall"
)

// Reason is one fact behind a verdict. It holds values, and Message formats them on demand.
type Reason struct {
	Code    Code
	Outcome Outcome
	// Absent is set when the node lacks the label Key.
	Absent bool
	// Term is the number of the affinity term, from 1.
	Term int
	// Key is the label, field or condition concerned.
	Key      string
	Operator corev1.NodeSelectorOperator
	// Want are the template's values, and Have is the node's.
	Want  []string
	Have  string
	Taint *corev1.Taint
}

// Message states the fact, with the values that disagree.
func (r Reason) Message() string {
	switch r.Code {
	case NodeName:
		return "the template's nodeName is " + r.Want[0]
	case NodeSelector:
		return fmt.Sprintf("nodeSelector wants %s=%s, but %s", r.Key, r.Want[0], r.nodeHas())
	case NodeAffinity:
		if r.Key == "" {
			return fmt.Sprintf("node affinity term %d is empty, so it matches no node", r.Term)
		}
		return fmt.Sprintf("node affinity term %d wants %s, but %s", r.Term, r.expression(), r.nodeHas())
	case Taint:
		return "taint " + r.Taint.ToString() + " is not tolerated"
	case TaintTolerated:
		return "taint " + r.Taint.ToString() + " is tolerated automatically, as for every daemon pod"
	case Cordoned:
		return "the node is cordoned, and the policy's eligibility.cordoned leaves it out"
	case NotReady:
		return "the node is not Ready, and the policy's eligibility.notReady leaves it out"
	case Pressure:
		return "the node has " + r.Key + ", and the policy's eligibility.pressure leaves it out"
	case firstInstall:
		if r.Outcome == Remove {
			return "the DaemonSet's first install has failed"
		}
		return "the DaemonSet's first install gives the node no pod for now"
	}
	return string(r.Code)
}

func (r Reason) expression() string {
	if len(r.Want) == 0 {
		return fmt.Sprintf("%s %s", r.Key, r.Operator)
	}
	return fmt.Sprintf("%s %s [%s]", r.Key, r.Operator, strings.Join(r.Want, ", "))
}

func (r Reason) nodeHas() string {
	if r.Absent {
		return "the node has no such label"
	}
	return fmt.Sprintf("the node has %s=%s", r.Key, r.Have)
}
