package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// kind is a kind of fault.
type kind string

const (
	upgraded        kind = "rollcall upgraded"
	leaderKilled    kind = "leader killed"
	leaderFrozen    kind = "leader frozen"
	serverRestarted kind = "API server restarted"
	etcdRestarted   kind = "etcd restarted"
	watchLags       kind = "watch lags"
	watchBreaks     kind = "watch breaks"
	watchExpires    kind = "watch expires"
	throttled       kind = "429"
	serverErrs      kind = "500"
	conflicts       kind = "409"
	answerLost      kind = "write lands, times out"
	clockSkewed     kind = "node's clock skewed"
	daemonSetRemade kind = "DaemonSet made again"
	nodeRemade      kind = "node made again"
	nodesChurn      kind = "nodes churn"
)

var (
	// sharedKinds strike all the seeds that run on a sandbox together, so every seed has them.
	sharedKinds = []kind{etcdRestarted, serverRestarted}
	ownKinds    = []kind{
		leaderKilled, leaderFrozen, watchLags, watchBreaks, watchExpires, throttled, serverErrs, conflicts, answerLost,
		clockSkewed, daemonSetRemade, nodeRemade, nodesChurn,
	}
	// watched are the resources that the controller watches.
	watched = []string{"pods", "nodes", "daemonsets", "controllerrevisions", "daemonsetpolicies"}
)

// profile is a way to run rollcall.
type profile struct {
	companion, policy bool
	// guarded is set if a companion's policy has the guard, and so a RollingUpdate DaemonSet. Otherwise that is OnDelete.
	guarded bool
	// inherited is set if the policy is a cluster policy.
	inherited bool
}

// profiles are dealt to the seeds in turn.
var profiles = []profile{
	{}, {policy: true}, {companion: true}, {companion: true, policy: true, guarded: true, inherited: true},
	{companion: true, policy: true}, {companion: true, policy: true, guarded: true},
}

func (p profile) String() string {
	name := "replace"
	switch {
	case p.guarded:
		name = "guarded"
	case p.companion:
		name = "companion"
	}
	switch {
	case p.inherited:
		name += "+cluster policy"
	case p.policy:
		name += "+policy"
	}
	return name
}

// manages reports whether rollcall answers for every node's having its pod.
func (p profile) manages() bool { return !p.companion || p.guarded }

// startsOnRelease reports whether the last release has the profile. Otherwise the upgrade is from this build to itself.
func (p profile) startsOnRelease() bool { return !p.guarded }

// onlyRecords reports whether the stock controller does everything to the pods.
func (p profile) onlyRecords() bool { return p.companion && !p.policy }

// terms are what a seed's rollouts must keep to.
type terms struct {
	profile

	budget int
	surge  bool
	// drains is set if the policy has each node drained.
	drains bool
}

// schedule is all that a seed decides. The timing of processes is left to chance.
type schedule struct {
	terms

	seed uint64
	acts []act
}

// act is one release, and the faults that strike while it rolls out.
type act struct {
	// bad is set for a release that crashes, and must be rolled back.
	bad bool
	// minReady is the DaemonSet's minReadySeconds.
	minReady int32
	faults   []fault
}

type fault struct {
	kind kind
	// after is how many pods the release replaces before the fault begins.
	after int
	// lasts is its least duration; for a frozen leader, from when the standby takes over.
	lasts time.Duration
	// resources are those whose watches suffer.
	resources []string
	// by is how far a watch lags, a write lands late or a clock is ahead.
	by time.Duration
}

const (
	fleetSize = 6
	// hand is how many kinds a seed is dealt. It takes three seeds of a profile to go through them all.
	hand = 5
)

func newSchedule(seed uint64) schedule {
	random := rand.New(rand.NewPCG(seed, 0))
	turn, place := (seed-1)/uint64(len(profiles)), (seed-1)%uint64(len(profiles))
	s := schedule{seed: seed, terms: terms{profile: profiles[place], budget: 1 + random.IntN(2)}}
	s.surge = !s.companion && random.IntN(3) == 0
	s.drains = s.policy && turn%2 == 1
	if s.guarded {
		// One of each turn's two guarded seeds surges.
		s.surge = s.inherited == (turn%2 == 1)
	}
	s.acts = []act{
		{faults: []fault{{kind: upgraded, after: 1 + int(turn%3)}}},
		{faults: []fault{{kind: etcdRestarted, after: 1}, {kind: serverRestarted, after: 2}}},
	}
	kinds := deal(turn, place)
	for _, kinds := range [][]kind{kinds[:3], kinds[3:]} {
		a := act{bad: s.policy && random.IntN(3) == 0}
		// Most harm takes a view that is stale and a write that goes wrong at the same time.
		for _, extra := range []kind{watchLags, answerLost, throttled} {
			if random.IntN(4) == 0 {
				kinds = append(slices.Clip(kinds), extra)
			}
		}
		for _, kind := range slices.Compact(slices.Sorted(slices.Values(kinds))) {
			a.add(kind, random)
		}
		s.acts = append(s.acts, a)
	}
	return s
}

// deal returns a seed's share of a deck that holds every kind.
func deal(turn, place uint64) []kind {
	random := rand.New(rand.NewPCG(turn/3, 1+place))
	deck := append(slices.Clone(ownKinds), leaderKilled, nodesChurn)
	random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return deck[turn%3*hand:][:hand]
}

func (a *act) add(kind kind, random *rand.Rand) {
	between := func(least, most time.Duration) time.Duration {
		return (least + time.Duration(random.Int64N(int64(most-least)))).Round(100 * time.Millisecond)
	}
	f := fault{kind: kind, after: random.IntN(3), lasts: between(3*time.Second, 6*time.Second)}
	switch kind {
	case leaderKilled, leaderFrozen, daemonSetRemade, nodeRemade:
		f.after, f.lasts = 1+random.IntN(3), between(0, 1500*time.Millisecond)
	case watchLags, watchBreaks, watchExpires:
		// Pods matter most, and are the one resource that every rollout changes.
		f.resources = slices.DeleteFunc(slices.Clone(watched), func(r string) bool { return r != "pods" && random.IntN(2) == 0 })
		if kind == watchLags {
			f.by = between(500*time.Millisecond, 4*time.Second)
			if random.IntN(3) == 0 {
				f.after, f.resources = 0, watched[1:]
			}
		}
	case answerLost:
		f.by = time.Duration(random.IntN(2)) * 300 * time.Millisecond
	case clockSkewed:
		// As in Kubernetes, a clock that is ahead prolongs minReadySeconds by as much.
		skews := []time.Duration{-time.Hour, 2 * time.Second, time.Hour}
		f.after, f.lasts, f.by = 0, 0, skews[random.IntN(len(skews))]
		if f.by < time.Hour {
			a.minReady = 5
		}
	default:
	}
	a.faults = append(a.faults, f)
}

func (a *act) has(kinds ...kind) bool {
	return slices.ContainsFunc(a.faults, func(f fault) bool { return slices.Contains(kinds, f.kind) })
}

func (s schedule) freezes() bool {
	return slices.ContainsFunc(s.acts, func(a act) bool { return a.has(leaderFrozen) })
}

func (s schedule) churns() bool {
	return slices.ContainsFunc(s.acts, func(a act) bool { return a.has(nodesChurn) })
}

func (s schedule) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "seed %d: %s, %d nodes, budget %d, surge %t, drains %t\n", s.seed, s.profile, fleetSize, s.budget, s.surge, s.drains)
	for i, a := range s.acts {
		fmt.Fprintf(&b, "  act %d: bad release %t, minReadySeconds %d\n", i+1, a.bad, a.minReady)
		for _, f := range a.faults {
			fmt.Fprintf(&b, "    after %d pods, for %s: %s", f.after, f.lasts, f.kind)
			if f.by != 0 {
				fmt.Fprint(&b, " by ", f.by)
			}
			if f.resources != nil {
				fmt.Fprint(&b, " ", f.resources)
			}
			b.WriteByte('\n')
		}
	}
	return b.String()
}
