package kubelet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/test/harness/simulate"
)

const (
	defaultStartDelay = 100 * time.Millisecond
	defaultStopDelay  = 100 * time.Millisecond
	defaultFailAfter  = 5 * time.Second
	defaultFlapRun    = time.Second
)

var behaviors = []simulate.Behavior{
	simulate.Healthy, simulate.Crash, simulate.Missing, simulate.Unready, simulate.Late, simulate.Flap, simulate.Stuck,
	simulate.Evict, simulate.Succeed,
}

// settings is what the annotations of a pod and its node ask for.
type settings struct {
	startDelay, stopDelay time.Duration
	failAfter, flapRun    time.Duration // one annotation, with two defaults
	override              simulate.Behavior
	problems              []string // one for each annotation that was ignored
}

func readSettings(pod *corev1.Pod, node *corev1.Node) settings {
	var s settings
	duration := func(key string, fallback time.Duration) time.Duration {
		text, ok := pod.Annotations[key]
		if !ok {
			return fallback
		}
		d, err := time.ParseDuration(text)
		if err != nil || d < 0 {
			s.problems = append(s.problems, fmt.Sprintf("ignoring %s=%q: want a duration such as 1.5s", key, text))
			return fallback
		}
		return d
	}
	s.startDelay = duration(simulate.StartDelay, defaultStartDelay)
	s.stopDelay = duration(simulate.StopDelay, defaultStopDelay)
	s.failAfter, s.flapRun = defaultFailAfter, defaultFlapRun
	if d := duration(simulate.FailAfter, -1); d >= 0 {
		s.failAfter, s.flapRun = d, d
	}
	if text, ok := node.Annotations[simulate.ClockSkew]; ok {
		if _, err := time.ParseDuration(text); err != nil {
			s.problems = append(s.problems, fmt.Sprintf("ignoring %s=%q: want a duration such as -10m", simulate.ClockSkew, text))
		}
	}
	switch b := simulate.Behavior(cmp.Or(pod.Annotations[simulate.BehaviorKey], node.Annotations[simulate.BehaviorKey])); {
	case slices.Contains(behaviors, b):
		s.override = b
	case b != "":
		s.problems = append(s.problems, fmt.Sprintf("ignoring %s=%q: want one of %v", simulate.BehaviorKey, b, behaviors))
	}
	return s
}

// stuck reports whether a container cannot be created.
func (s settings) stuck(image string) bool {
	return s.override == simulate.Stuck || s.behavior(image) == simulate.Stuck
}

// behavior looks only at the tag, so that an image named "translate" is not late. A node that is stuck leaves
// the containers that it has created as they are.
func (s settings) behavior(image string) simulate.Behavior {
	if s.override != "" && s.override != simulate.Stuck {
		return s.override
	}
	name, _, _ := strings.Cut(image, "@")
	_, tag, _ := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	switch {
	case strings.Contains(tag, "crash"):
		return simulate.Crash
	case strings.Contains(tag, "missing"), strings.Contains(tag, "non-existent"):
		return simulate.Missing
	case strings.Contains(tag, "unready"):
		return simulate.Unready
	case strings.Contains(tag, "flap"):
		return simulate.Flap
	case strings.Contains(tag, "stuck"):
		return simulate.Stuck
	case strings.Contains(strings.ReplaceAll(tag, "latest", ""), "late"):
		return simulate.Late
	}
	return simulate.Healthy
}
