package policy

import (
	"cmp"
	"errors"
	"fmt"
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
		windows = append(windows, window{opens: opens, length: r.duration(field+".duration", spec.Duration)})
	}
	return windows
}

func parseCron(text string) (*cron.SpecSchedule, error) {
	if strings.Contains(text, "TZ=") {
		return nil, errors.New("give the time zone in timeZone")
	}
	parsed, err := cron.ParseStandard(strings.TrimSpace(text))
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

// Open reports whether replacements may start now and, if not, when they next may.
func (ws Windows) Open(now time.Time) (open bool, next time.Time) {
	for _, w := range ws {
		// This is the first opening that has not closed by now.
		at := w.opens.Next(now.Add(-w.length))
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
