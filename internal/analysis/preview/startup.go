package preview

import (
	"maps"
	"slices"
	"time"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
)

const (
	// stopTime is how long a pod is taken to need to exit: no cluster keeps a record of that.
	stopTime = time.Second
	// assumedStartup applies when no pod shows how long it took.
	assumedStartup = 10 * time.Second
	// longestStartup is the time past which a pod that turned Ready is taken to have recovered, and not started.
	longestStartup = 30 * time.Minute
	// longestGate is the time past which a pod's scheduling gate is taken to stay.
	longestGate = 5 * time.Minute
)

// Startup is how long today's pods took from their creation to Ready.
type Startup struct {
	// Pods is how many pods show that. With none, the times are assumed.
	Pods    int     `json:"pods"`
	Median  Seconds `json:"medianSeconds"`
	Slowest Seconds `json:"slowestSeconds"`
}

// startups gives each node the start-up time of its own pod, or else the median.
type startups struct {
	byNode  map[string]time.Duration
	typical time.Duration
}

func newStartups(in *snapshot.Inputs) startups {
	s := startups{byNode: map[string]time.Duration{}}
	for _, pod := range in.Pods {
		took := pod.ReadySince.Sub(pod.Created)
		if pod.Ready && pod.Restarts == 0 && !pod.Created.IsZero() && took >= 0 && took <= longestStartup {
			// Timestamps are in whole seconds.
			s.byNode[pod.Node] = max(took, time.Second)
		}
	}
	if len(s.byNode) == 0 {
		s.typical = assumedStartup
		for _, container := range in.DaemonSet.Template.Typed.Spec.Containers {
			if probe := container.ReadinessProbe; probe != nil {
				s.typical = max(s.typical, assumedStartup+time.Duration(probe.InitialDelaySeconds)*time.Second)
			}
		}
		return s
	}
	s.typical = slices.Sorted(maps.Values(s.byNode))[(len(s.byNode)-1)/2]
	// A pod far slower than the rest waited for its node to boot, or failed its probe later on.
	maps.DeleteFunc(s.byNode, func(_ string, took time.Duration) bool { return took > 5*s.typical+time.Minute })
	return s
}

func (s startups) on(node string) time.Duration {
	if took, ok := s.byNode[node]; ok {
		return took
	}
	return s.typical
}

func (s startups) summary() *Startup {
	slowest := slices.Max(slices.AppendSeq([]time.Duration{s.typical}, maps.Values(s.byNode)))
	return &Startup{Pods: len(s.byNode), Median: seconds(s.typical), Slowest: seconds(slowest)}
}
