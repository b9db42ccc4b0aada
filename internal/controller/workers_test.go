package controller

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// waitCounter counts the workers that wait for work.
type waitCounter struct {
	workqueue.TypedInterface[cache.ObjectName]

	waiting atomic.Int32
}

func (q *waitCounter) Get() (name cache.ObjectName, shutDown bool) {
	q.waiting.Add(1)
	defer q.waiting.Add(-1)
	return q.TypedInterface.Get()
}

func TestSlowSyncsKeepNoOtherWaitingAndLeaveNoWorkersBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const slow = 50
		queue := &waitCounter{TypedInterface: workqueue.NewTyped[cache.ObjectName]()}
		var running sync.WaitGroup
		defer running.Wait()
		defer queue.ShutDown()
		var begun atomic.Int32
		finish := make(chan struct{})
		startWorkers(t.Context(), queue, &running, func(context.Context, cache.ObjectName) {
			begun.Add(1)
			<-finish
		})
		for round := 1; round <= 20; round++ {
			for i := range slow {
				queue.Add(cache.NewObjectName("", fmt.Sprint(i)))
			}
			synctest.Wait()
			if got := int(begun.Load()); got != round*slow {
				t.Errorf("round %d: %d syncs have begun, want %d", round, got, round*slow)
				close(finish)
				return
			}
			for range slow {
				finish <- struct{}{}
			}
			synctest.Wait()
			if got := queue.waiting.Load(); got != idleWorkers {
				t.Fatalf("round %d: %d workers are idle, want %d", round, got, idleWorkers)
			}
		}
	})
}
