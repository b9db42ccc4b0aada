// Package held finds what rollcall holds back, which the stock controller would carry out if it were left to itself.
package held

import (
	"fmt"
	"slices"
	"strings"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan"
	"rollcall.dev/rollcall/internal/text"
)

// Reason is why something is held. The values appear in JSON output.
type Reason string

// The values of Reason.
const (
	FailedTemplate Reason = "FailedTemplate"
	Removals       Reason = "Removals"
	Rollout        Reason = "Rollout"
	// Eligibility is nodes that the policy leaves without a pod.
	Eligibility Reason = "Eligibility"
)

// Item is what is held of one DaemonSet.
type Item struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Reason is the gravest that applies.
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	// These count the nodes whose pod the stock controller would replace, remove and create.
	Replaced int `json:"replaced"`
	Removed  int `json:"removed"`
	Created  int `json:"created"`
}

// Find returns an item for each DaemonSet of which something is held. It goes by the pods, so it needs no running controller.
func Find(s *snapshot.Snapshot) (items []Item, err error) {
	reduced := s.Reduce()
	for _, object := range s.DaemonSets {
		in, err := reduced.Inputs(object)
		if err != nil {
			return nil, err
		}
		if item := of(in.InEffect(), s); item.Reason != "" {
			items = append(items, item)
		}
	}
	return items, nil
}

func of(in *snapshot.Inputs, s *snapshot.Snapshot) Item {
	ds := in.DaemonSet
	item := Item{Namespace: ds.Namespace, Name: ds.Name}
	survey := in.Planner(s.Time).Survey()
	rules := survey.Rules
	if ds.Terminating || !rules.NeedsGuard {
		return item
	}
	item.count(in, &survey)
	var what string
	switch target := survey.History.Current; {
	case rules.Paced() && hasFailed(in, survey.History) && (survey.Stable == nil || !survey.Stable.Equal(target)):
		item.Reason, what = FailedTemplate, "its template has failed"
	case item.Removed > 0:
		item.Reason, what = Removals, "removals are held"
	case item.Replaced > 0 || (rules.Paced() && survey.Stable != nil && !survey.Stable.Equal(target)):
		item.Reason, what = Rollout, "a rollout is under way"
	case survey.Installing:
		item.Reason, what = Rollout, "its first install is under way"
	case item.Created > 0:
		item.Reason, what = Eligibility, "its policy leaves nodes out"
	}
	if rules.HeldBack != policy.NothingHeld {
		what += ", and it is held back with no policy to pace it"
	}
	item.Message = what + "; " + item.consequence()
	return item
}

func hasFailed(in *snapshot.Inputs, history *revision.History) bool {
	memory := policy.MemoryOf(in.Policy, in.DaemonSet.UID, history.Kept)
	return policy.HasFailed(&memory, history.Current)
}

// count compares each node with what the stock controller wants there.
func (i *Item) count(in *snapshot.Inputs, survey *plan.Survey) {
	rules, stock := survey.Rules, placement.NewRules(&in.DaemonSet.Template.Typed.Spec, v1alpha1.Eligibility{})
	// The guard refuses the stock controller's updates even under a policy that does not pace them.
	keptFromStock := !in.DaemonSet.Strategy.OnDelete && (rules.Paced() || rules.Mode == policy.Guarded)
	outdated := func(pod *cluster.Pod) bool { return !survey.History.Current.Runs(pod) }
	for _, node := range survey.Nodes {
		live := node.Live()
		switch outcome := stock.Judge(node.Node).Outcome; {
		case len(live) == 0:
			if outcome == placement.Run && (node.Verdict.Outcome != placement.Run || (survey.Installing && node.Goal.Verdict.Outcome != placement.Run)) {
				i.Created++
			}
		case outcome == placement.Remove:
			if rules.Mode.CreatesPods() {
				i.Removed++
			}
		case node.Node.Down():
			// Its pod does not run, and no rollout waits for it.
		case outcome == placement.Run && keptFromStock && slices.ContainsFunc(live, outdated):
			i.Replaced++
		}
	}
}

func (i *Item) consequence() string {
	var acts []string
	for _, act := range []struct {
		verb string
		pods int
	}{{"remove", i.Removed}, {"replace", i.Replaced}, {"create", i.Created}} {
		if act.pods > 0 {
			acts = append(acts, fmt.Sprint(act.verb, " ", text.Count(act.pods, "pod")))
		}
	}
	if len(acts) == 0 {
		return "every new pod would get the template, and nothing would take it back"
	}
	return "the stock controller would " + strings.Join(acts, " and ")
}
