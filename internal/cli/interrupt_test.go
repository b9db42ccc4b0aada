package cli

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnInterruptedCommandIsWaitedForOnlyWhileItCleansUp(t *testing.T) {
	for name, c := range map[string]struct {
		takes, saying time.Duration
		cleansUp      bool
		code          int
		within        time.Duration
	}{
		"it ends by itself": {takes: 100 * time.Millisecond, code: exitOK, within: time.Second},
		"it computes":       {takes: time.Minute, code: exitNoAnswer, within: time.Second},
		"stderr is blocked": {takes: time.Minute, saying: time.Minute, code: exitNoAnswer, within: time.Second},
		"it cleans up":      {takes: 3 * time.Second, cleansUp: true, code: exitOK, within: 4 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, interrupt := context.WithCancel(t.Context())
				interrupt()
				a, start := &app{}, time.Now()
				a.cleansUp.Store(c.cleansUp)
				code := a.supervise(ctx, func() int { time.Sleep(c.takes); return exitOK }, func() int { time.Sleep(c.saying); return exitNoAnswer })
				if took := time.Since(start); code != c.code || took >= c.within {
					t.Errorf("exit code %d after %v, want %d within %v", code, took, c.code, c.within)
				}
				time.Sleep(time.Hour) // for what was left behind
			})
		})
	}
}
