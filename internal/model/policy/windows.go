package policy

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The controller's image and some laptops have no zone files.

	"github.com/robfig/cron/v3"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// Windows are the spans in which replacements may start.
type Windows []window

type window struct {
	opens  *cron.SpecSchedule
	length time.Duration
}

func (r *Rules) compileWindows(specs []v1alpha1.Window) Windows {
	var windows Windows
	for i, spec := range specs {
		field := fmt.Sprintf("spec.rollout.windows[%d]", i)
		zone, err := time.LoadLocation(cmp.Or(spec.TimeZone, "UTC"))
		// Local would mean one thing to the controller and another to the person who asks it.
		if err != nil || zone == time.Local {
			r.Reject(field+".timeZone", fmt.Errorf("unknown time zone %q; use an IANA name such as Europe/Berlin", spec.TimeZone))
			continue
		}
		opens, err := parseCron(spec.Cron)
		if err != nil {
			r.Reject(field+".cron", fmt.Errorf("%q: %w", spec.Cron, err))
			continue
		}
		opens.Location = zone
		length := r.duration(field+".duration", spec.Duration)
		if length <= 0 {
			r.Reject(field+".duration", errors.New("a window of no length never opens; give one such as 2h"))
			continue
		}
		windows = append(windows, window{opens: opens, length: length})
	}
	return windows
}

func parseCron(text string) (*cron.SpecSchedule, error) {
	if strings.Contains(text, "TZ=") {
		return nil, errors.New("give the time zone in timeZone")
	}
	parsed, err := cron.ParseStandard(withSundayAsZero(text))
	if err != nil {
		return nil, err
	}
	opens, ok := parsed.(*cron.SpecSchedule)
	// The library looks five years ahead, which from any date includes a leap day.
	if !ok || opens.Next(time.Unix(0, 0)).IsZero() {
		return nil, errors.New("it names no time on the calendar")
	}
	return opens, nil
}

// untilSeven matches the weekdays 7, 5-7 and 1-7/2.
var untilSeven = regexp.MustCompile(`^(?:(\w+)-)?7(?:/([1-9]))?$`)

// withSundayAsZero rewrites the weekday 7, which crontab takes for Sunday and the library refuses.
func withSundayAsZero(text string) string {
	fields := strings.Fields(text)
	if len(fields) != 5 {
		return strings.TrimSpace(text)
	}
	days := strings.Split(fields[4], ",")
	for i, day := range days {
		m := untilSeven.FindStringSubmatch(day)
		if m == nil {
			continue
		}
		first, errFirst := strconv.Atoi(cmp.Or(m[1], "7"))
		switch step, _ := strconv.Atoi(cmp.Or(m[2], "1")); {
		case first == 7:
			days[i] = "0"
		case step == 1:
			days[i] = m[1] + "-6,0"
		case errFirst == nil && (7-first)%step == 0:
			days[i] = m[1] + "-6/" + m[2] + ",0"
		case errFirst == nil:
			days[i] = m[1] + "-6/" + m[2]
		}
	}
	return strings.Join(append(fields[:4], strings.Join(days, ",")), " ")
}

// next returns the first opening after a time. The library leaves out one in the hour that the clocks skip in spring;
// here it comes when it would have had they not.
func (w window) next(after time.Time) time.Time {
	at := w.opens.Next(after)
	for t := after.Add(-24 * time.Hour).In(w.opens.Location); ; {
		_, change := t.ZoneBounds()
		if change.IsZero() || !change.After(t) || change.After(at) {
			return at
		}
		_, offset := t.Zone()
		_, later := change.Zone()
		unchanged, from := *w.opens, change.Add(-time.Second)
		unchanged.Location = time.FixedZone("", offset)
		if after.After(from) {
			from = after
		}
		skipped := unchanged.Next(from)
		if !skipped.IsZero() && skipped.Before(at) && skipped.Before(change.Add(time.Duration(later-offset)*time.Second)) {
			return skipped
		}
		t = change
	}
}

// Open reports whether replacements may start now and, if not, when they next may.
func (ws Windows) Open(now time.Time) (open bool, next time.Time) {
	for _, w := range ws {
		// This is the first opening that has not closed by now.
		at := w.next(now.Add(-w.length))
		switch {
		case at.IsZero():
		case !at.After(now):
			return true, time.Time{}
		case next.IsZero() || at.Before(next):
			next = at
		}
	}
	return len(ws) == 0, next
}
