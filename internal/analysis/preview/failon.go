package preview

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// The words that ParseFailOn takes besides codes.
const (
	FailOnDefault = "default"
	FailOnNone    = "none"
)

// FailOn says for which codes a plan fails as a check.
type FailOn struct {
	defaults, none bool
	codes          []Code
}

// Codes returns those of all warnings and outcomes, sorted.
func Codes() []Code { return slices.Sorted(maps.Keys(weights)) }

// ParseFailOn reads codes, FailOnDefault and FailOnNone, in any case.
func ParseFailOn(words []string) (FailOn, error) {
	var f FailOn
	all := Codes()
	for _, word := range words {
		word = strings.TrimSpace(word)
		switch i := slices.IndexFunc(all, func(c Code) bool { return strings.EqualFold(string(c), word) }); {
		case i >= 0:
			f.codes = append(f.codes, all[i])
		case strings.EqualFold(word, FailOnDefault):
			f.defaults = true
		case strings.EqualFold(word, FailOnNone):
			f.none = true
		default:
			return FailOn{}, fmt.Errorf("there is no code %q; give none, or any of default, %s", word, JoinCodes(all))
		}
	}
	if f.none == (f.defaults || len(f.codes) > 0) {
		return FailOn{}, errors.New("give either none or some codes")
	}
	return f, nil
}

// FailOnWords returns all that ParseFailOn takes.
func FailOnWords() []string {
	return append([]string{FailOnDefault, FailOnNone}, codeNames(Codes())...)
}

// JoinCodes writes codes in one line.
func JoinCodes(codes []Code) string { return strings.Join(codeNames(codes), ", ") }

func codeNames(codes []Code) (names []string) {
	for _, code := range codes {
		names = append(names, string(code))
	}
	return names
}

// Failures returns the codes for which a result fails, sorted.
func (f FailOn) Failures(r *Result) []Code {
	return slices.DeleteFunc(sets.List(r.codes()), func(code Code) bool { return !f.fails(r, code) })
}

func (f FailOn) fails(r *Result, code Code) bool {
	switch {
	case f.none:
		return false
	// A plan that cannot be relied on does not show that any other code is absent.
	case code == DumpIncomplete || slices.Contains(f.codes, code):
		return true
	// These are then about a template that nobody has written yet.
	case r.ForNextTemplate && (code == RolloutStops || code == EmptyWave):
		return false
	default:
		return f.defaults && (weights[code] == failsAlways || (weights[code] == failsChange && r.changesSpec()))
	}
}

// leavePending are the warnings that name nodes on which the new pod cannot be scheduled.
var leavePending = []Code{WillNotFit, SchedulingGated, RunsNoDaemons, NarrowedAtAdmission}

// codes returns those of the result's warnings and outcomes.
func (r *Result) codes() sets.Set[Code] {
	codes, stuck := sets.New[Code](), sets.New(r.Stuck...)
	for _, warning := range r.Warnings {
		codes.Insert(warning.Code)
		if slices.Contains(leavePending, warning.Code) && !r.Stalls && stuck.HasAny(warning.Nodes...) && (!r.Paced || r.DaemonSet == Created) {
			codes.Insert(StaysPending)
		}
	}
	if r.Stalls {
		codes.Insert(Stalls)
	}
	if r.Rollback {
		codes.Insert(Reverts)
	}
	return codes
}
