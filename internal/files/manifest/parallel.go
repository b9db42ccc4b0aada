package manifest

import (
	"cmp"
	"runtime"
)

// WalkParallel is Walk for dumps. decode runs for several objects at once. keep gets the results in the order of the input,
// on the calling goroutine. A folder's file that cannot be read is skipped with a warning, unless it seems to have one of the kinds.
func WalkParallel[T any](in Input, kinds []string, decode func(*Object) (T, error), keep func(T)) error {
	jobs := orderedJobs[T]{use: func(result T) error { keep(result); return nil }}
	err := walkBundle(in, kinds, func(o *Object) error {
		return jobs.start(len(o.json), func() (T, error) { return decode(o) })
	})
	return cmp.Or(jobs.finish(), err)
}

// orderedJobs runs jobs concurrently, and uses their results in the order in which they started, up to the first error.
type orderedJobs[T any] struct {
	use     func(T) error
	running []chan func() error // each yields the call that uses its job's result
	err     error
}

// start starts a job on a text of some size. If enough are running, it also waits for the oldest; after a large one, for all.
func (j *orderedJobs[T]) start(size int, job func() (T, error)) error {
	done := make(chan func() error, 1)
	j.running = append(j.running, done)
	go func() {
		if result, err := job(); err != nil {
			done <- func() error { return err }
		} else {
			done <- func() error { return j.use(result) }
		}
	}()
	if size > 1<<20 {
		return j.finish()
	}
	return j.waitUntil(16 * runtime.GOMAXPROCS(0))
}

// finish waits for all jobs.
func (j *orderedJobs[T]) finish() error { return j.waitUntil(0) }

func (j *orderedJobs[T]) waitUntil(running int) error {
	for ; len(j.running) > running; j.running = j.running[1:] {
		if use := <-j.running[0]; j.err == nil {
			j.err = use()
		}
	}
	return j.err
}
