package controller

import (
	"context"
	"sync"

	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// idleWorkers is how many workers may wait for work. They are kept because a new goroutine must grow its stack first.
const idleWorkers = 2

// startWorkers processes a queue until it is shut down or the context ends. The last idle worker starts another before
// it processes an item, so slow DaemonSets never delay the others.
func startWorkers(ctx context.Context, queue workqueue.TypedInterface[cache.ObjectName], running *sync.WaitGroup, process func(context.Context, cache.ObjectName)) {
	idle := make(chan struct{}, idleWorkers)
	var worker func()
	worker = func() {
		for {
			select {
			case idle <- struct{}{}:
			default:
				return
			}
			name, shutDown := queue.Get()
			if shutDown || ctx.Err() != nil {
				return
			}
			if <-idle; len(idle) == 0 {
				running.Go(worker)
			}
			process(ctx, name)
			queue.Done(name)
		}
	}
	running.Go(worker)
}
