package promql

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

const (
	// lookback is how old a sample a selector with no range accepts, by Prometheus' default.
	lookback = 5 * time.Minute
	// history is the least offset that is taken for a comparison with the past, and not for an allowance for late samples.
	history = time.Hour
	// longest bounds each span, so that no sum of them overflows.
	longest = 365 * 24 * time.Hour
)

// Reach returns the age of the oldest sample that the query can read. A selector that compares the present with the past, as with
// offset 1d, is meant to read the old pod's samples and does not count.
func (q Query) Reach() (time.Duration, error) {
	var r reach
	err := r.visit(q.terms, 0, 0)
	return cmp.Or(r.present, r.past), err
}

type reach struct{ present, past time.Duration }

// visit takes terms within subqueries whose ranges and offsets add up to so much.
func (r *reach) visit(terms []*term, outerWindow, outerOffset time.Duration) error {
	for _, t := range terms {
		window, errWindow := span(t.window)
		offset, errOffset := span(t.offset)
		if err := cmp.Or(errWindow, errOffset); err != nil {
			return err
		}
		if t.kind == selector && (t.window == "" || t.subquery) {
			window += lookback
		}
		switch window, offset = min(window+outerWindow, longest), min(offset+outerOffset, longest); {
		case t.kind != selector:
			if err := r.visit(t.args, window, offset); err != nil {
				return err
			}
		case offset >= history:
			r.past = max(r.past, window+offset)
		default:
			r.present = max(r.present, window+offset)
		}
	}
	return nil
}

// span reads a duration, or a number of seconds.
func span(text string) (time.Duration, error) {
	if text = strings.TrimSpace(text); text == "" {
		return 0, nil
	}
	if d, err := model.ParseDuration(text); err == nil {
		return min(time.Duration(d), longest), nil
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, longest.Seconds()) * float64(time.Second)), nil
	}
	// VictoriaMetrics also takes fractions, as in 1.5h.
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return min(d, longest), nil
	}
	return 0, fmt.Errorf("%q is not a plain duration such as 2m", text)
}
