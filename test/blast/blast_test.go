// Package blast_test measures what common mistakes cost, under the stock controller alone and with the chart's default policy.
// `make blast-radius` runs it, and docs/performance.md gives the method.
package blast_test

import (
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"rollcall.dev/rollcall/test/harness"
)

var (
	measure = flag.Bool("measure", false, "run the measurement, which takes some minutes")
	nodes   = flag.Int("nodes", 120, "the size of each DaemonSet's fleet")
)

// watched is how long nobody answers a mistake. It outlasts the default soak, so that a release that was missed would spread.
const watched = 3 * time.Minute

// cost counts the nodes that a mistake has reached: at the worst moment, and at the end.
type cost struct{ worst, last int }

func TestBlastRadius(t *testing.T) {
	if !*measure {
		t.Skip("make blast-radius runs this")
	}
	stock, guarded := make([]cost, len(mistakes)), make([]cost, len(mistakes))
	together(t, map[string]func(*testing.T){
		"stock":    func(t *testing.T) { makeMistakes(t, false, stock) },
		"rollcall": func(t *testing.T) { makeMistakes(t, true, guarded) },
	})
	fmt.Printf("\nNodes affected, of %d: at worst, and after %s.\n\n| Mistake | Kubernetes alone | With rollcall |\n|---|---|---|\n", *nodes, watched)
	for i, m := range mistakes {
		fmt.Printf("| %s | %d, then %d | %d, then %d |\n", m.name, stock[i].worst, stock[i].last, guarded[i].worst, guarded[i].last)
		if stock[i].worst == 0 || guarded[i].worst > m.promised {
			t.Errorf("%s: it must cost something without rollcall, and at most %d nodes with it", m.name, m.promised)
		}
	}
}

// together runs subtests at once, however few cores there are.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// makeMistakes makes them all at once in one cluster, each on nodes of its own.
func makeMistakes(t *testing.T, guarded bool, costs []cost) {
	// The mistakes share the controllers, so each of those gets a multiple of its usual rate limit.
	s := harness.New(t, harness.Options{Stock: true, StockFlags: []string{"--kube-api-qps=60", "--kube-api-burst=90"}})
	if guarded {
		s.InstallCRDs(t)
		s.InstallGuard(t)
		s.Kubectl(t, "apply", "-f", harness.InCheckout(t, "demo/default-policy.yaml"))
		webhooks := s.Webhooks(t).Register()
		harness.WaitLog(t, s.Controller(t, append(webhooks.Flags(), "--kube-api-qps=150", "--kube-api-burst=300")...), "Managing DaemonSets")
		harness.Eventually(t, "the pod webhook", func() error { return webhooks.Reached("default") })
	}
	tests := map[string]func(*testing.T){}
	for i, m := range mistakes {
		tests[m.name] = func(t *testing.T) {
			f := &fleet{Scope: s.Scope(t, *nodes), t: t, guarded: guarded}
			costs[i] = f.watch(m.make(f))
		}
	}
	together(t, tests)
}
