package cli

import (
	"context"
	"errors"
	"time"
)

const (
	// windDown is how long an interrupted command may take to end by itself.
	windDown = 400 * time.Millisecond
	// lastWords is how long it may then take to say so, since stderr can be blocked too.
	lastWords = 100 * time.Millisecond
)

var errInterrupted = errors.New("interrupted")

// unlessInterrupted returns what work does, or errInterrupted as soon as ctx ends. It is for work that heeds no context and can
// be left behind, such as a computation or a read of stdin.
func unlessInterrupted[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, errInterrupted
	}
}

// supervise runs a command, and returns its exit code. Once ctx has ended it waits only briefly, unless the command cleans up.
func (a *app) supervise(ctx context.Context, command func() int, abandon func() int) int {
	done := make(chan int, 2)
	go func() { done <- command() }()
	select {
	case code := <-done:
		return code
	case <-ctx.Done():
	}
	select {
	case code := <-done:
		return code
	case <-time.After(windDown):
	}
	if a.cleansUp.Load() {
		return <-done
	}
	go func() { done <- abandon() }()
	select {
	case code := <-done:
		return code
	case <-time.After(lastWords):
		return exitNoAnswer
	}
}
