package plan_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/plan/work"
)

// TestTranscripts plays the files in testdata; -rewrite updates them. Each block is a list of the rig's commands.
// `run` prints what the planner did and how the nodes then stand, `setup` only the latter, `history` the past rollouts, and `why` what each node
// waits for. The invariants of the random histories are checked throughout.
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		var s *scribe
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "setup" {
				s = newScribe()
			}
			if d.Cmd == "why" {
				return s.why()
			}
			if d.Cmd == "history" {
				return s.describeHistory()
			}
			for line := range strings.Lines(d.Input) {
				if err := s.do(strings.TrimSpace(line)); err != nil {
					d.Fatalf(t, "%s: %v\n%s", line, err, s.take())
				}
			}
			if d.Cmd == "setup" {
				s.lines = nil
			}
			return s.take()
		})
	})
}

// scribe writes down what happens in a rig.
type scribe struct {
	*auditor

	lines []string
	phase string
}

func newScribe() *scribe {
	s := &scribe{auditor: newAuditor()}
	s.onSay = s.note
	acted, stepped := s.Acted, s.Stepped
	s.Acted = func(action work.Action) {
		acted(action)
		cause := string(action.Cause)
		if s.StockActs && len(s.options.StockUsers) > 0 {
			cause += ", by stock"
		}
		switch action.Op {
		case work.PatchNode:
			s.note(action.Node + ": " + action.Detail)
		case work.Evict:
			s.note(action.Node + ": evict " + action.Pod.Name)
		case work.Create:
			s.note(fmt.Sprintf("%s: create %s (%s)", action.Node, imageOf(action.Revision.Template), cause))
		default:
			s.note(fmt.Sprintf("%s: %s %s (%s)", action.Node, strings.ToLower(string(action.Op)), action.Pod.Hash(), cause))
		}
	}
	s.Stepped = func(decision plan.Decision) {
		stepped(decision)
		if status := decision.PolicyStatus; status != nil {
			phase := strings.TrimSpace(fmt.Sprintf("%s/%s %s", status.Phase, policy.ReasonOf(status), status.Wave))
			if phase != s.phase {
				s.phase = phase
				s.note("== " + phase)
			}
		}
	}
	return s
}

func (s *scribe) note(line string) {
	s.lines = append(s.lines, fmt.Sprintf("%7s  %s", s.Now.Sub(epoch), line))
}

// take returns the notes since the last call, and then how things stand.
func (s *scribe) take() string {
	var nodes []string
	for _, node := range s.Survey().Nodes {
		var hashes []string
		for _, pod := range node.Pods {
			hashes = append(hashes, pod.Hash())
		}
		text := node.Name + "=" + strings.Join(hashes, "+")
		if node.State != "Available" {
			text += "(" + string(node.State) + ")"
		}
		if mark := node.Node.Marks[cluster.CordonMark]; mark != "" {
			text += "[cordoned for " + mark + "]"
		} else if node.Node.Cordoned && len(s.options.NodeActions) > 0 {
			text += "[cordoned]"
		}
		nodes = append(nodes, text)
	}
	lines := slices.Concat(s.lines, []string{strings.TrimSpace("nodes: " + strings.Join(nodes, " "))}, s.describeConfig(), s.describeHelpers())
	if s.Policy != nil {
		lines = append(lines, fmt.Sprintf("policy: %s: %s", s.Policy.Status.Phase, s.Policy.Status.Reason))
		if guarded := meta.FindStatusCondition(s.Policy.Status.Conditions, v1alpha1.ConditionGuarded); guarded != nil && guarded.Status != metav1.ConditionTrue {
			lines = append(lines, fmt.Sprintf("unguarded: %s: %s", guarded.Reason, guarded.Message))
		}
	}
	s.lines = nil
	return s.readable(lines)
}

func (s *scribe) why() string {
	var lines []string
	for _, node := range s.Survey().Nodes {
		if node.Wait == nil {
			continue
		}
		line := fmt.Sprintf("%s: %s: %s", node.Name, node.Wait.Code, node.Wait.Message)
		if node.Wait.Code == work.WaitRolloutHeld && s.Policy != nil {
			line += ": " + s.Policy.Status.Reason
		}
		lines = append(lines, line)
	}
	return s.readable(lines)
}

var hashPattern = regexp.MustCompile(`\b[4-9bcdf]{7,10}\b`)

// readable has each revision's image in place of its hash, and not beside it.
func (s *scribe) readable(lines []string) string {
	all := strings.Join(lines, "\n")
	for hash := range s.templates {
		all = regexp.MustCompile(`(`+hash+`(\+\w+)?) \(`+regexp.QuoteMeta(s.image(hash))+`\)`).ReplaceAllString(all, "$1")
	}
	return hashPattern.ReplaceAllStringFunc(all, func(word string) string {
		if s.templates[word] == nil {
			return word
		}
		return s.image(word)
	})
}
