package executor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/analysis/sim"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/executor"
	"rollcall.dev/rollcall/internal/plan/work"
)

// server takes a second for each write, and gives every one the same outcome.
type server struct {
	executor.Effects

	outcome work.Outcome
	err     error
	names   int
}

func (s *server) NewPodName() string {
	s.names++
	return fmt.Sprint("pod-", s.names)
}

func (s *server) Write(context.Context, work.Action) (work.Outcome, error) {
	time.Sleep(time.Second)
	return s.outcome, s.err
}

// countingLock counts how often it is taken.
type countingLock struct {
	sync.Mutex

	taken atomic.Int32
}

func (l *countingLock) Lock() { l.Mutex.Lock(); l.taken.Add(1) }

// newExecutor returns an executor whose planner has one node, which lacks a pod.
func newExecutor(t *testing.T, effects executor.Effects) *executor.Executor {
	ds, _ := pt.NewFleet(t, 0).Apply()
	c := sim.New(ds, time.Now())
	if err := c.Run(c.Now); err != nil {
		t.Fatal(err)
	}
	c.SetNode(&cluster.Node{Name: "n1", Ready: true})
	return &executor.Executor{Planner: c.Planner, Lock: new(sync.Mutex), Effects: effects, Now: time.Now}
}

func TestACreationIsRepeatedUnderItsNameUnlessThatIsTaken(t *testing.T) {
	for outcome, want := range map[work.Outcome]string{work.Uncertain: "pod-1", work.Refused: "pod-1", work.Overtaken: "pod-2"} {
		synctest.Test(t, func(t *testing.T) {
			failure := errors.New("no")
			e := newExecutor(t, &server{outcome: outcome, err: failure})
			batch := e.Begin(e.Planner.Plan(time.Now()).Actions)
			if again := e.Planner.Plan(time.Now()).Actions; len(again) > 0 {
				t.Fatalf("an action in flight is planned again: %+v", again)
			}
			got := batch.Send(t.Context())
			if len(got) != 1 || got[0].Action.PodName != "pod-1" || got[0].Outcome != outcome || !errors.Is(got[0].Err, failure) {
				t.Fatalf("outcome %d: the first attempt is %+v", outcome, got)
			}
			time.Sleep(time.Minute)
			if got := e.Begin(e.Planner.Plan(time.Now()).Actions).Send(t.Context()); len(got) != 1 || got[0].Action.PodName != want {
				t.Errorf("outcome %d: the second attempt is %+v, want one for %s", outcome, got, want)
			}
		})
	}
}

func TestWritesOverlapUpToTheLimitAndAreReportedUnderTheLock(t *testing.T) {
	for parallel, want := range map[int]time.Duration{executor.InOrder: 4 * time.Second, 2: 2 * time.Second, executor.AllAtOnce: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			e, lock := newExecutor(t, &server{}), &countingLock{}
			e.Parallel, e.Lock = parallel, lock
			began := time.Now()
			var names []string
			for _, attempt := range e.Begin(slices.Repeat(e.Planner.Plan(began).Actions, 4)).Send(t.Context()) {
				names = append(names, attempt.Action.PodName)
			}
			if took := time.Since(began); took != want || lock.taken.Load() != 4 || !slices.Equal(names, []string{"pod-1", "pod-2", "pod-3", "pod-4"}) {
				t.Errorf("%d at once: %q took %s and the lock %d times, want %s and 4", parallel, names, took, lock.taken.Load(), want)
			}
		})
	}
}
