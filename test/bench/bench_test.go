// Package bench measures what controllers cost, as separate processes that take turns on one sandbox. It needs Linux.
package bench

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/process"
)

var (
	sizes    = flag.String("nodes", "", "sizes of the fleets, of which Crowded and Guarded take the last (default "+usualSizes+"; for Guarded, 2500)")
	only     = flag.String("contenders", "", "the contenders to measure, with commas between (default all)")
	profiles = flag.String("profiles", "", "a folder for profiles of rollcall")
)

const usualSizes = "500,5000"

// The rate limit of every contender, except in BenchmarkGuarded.
const qps, burst = 1000, 2000

func TestMain(m *testing.M) {
	if kubeconfig := os.Getenv(floorVariable); kubeconfig != "" {
		runFloor(kubeconfig)
	}
	os.Exit(m.Run())
}

// contender is a process that keeps a pod on each node and replaces the outdated ones.
type contender struct {
	name  string
	start func(*trial) *process.Process
	// paced is set if the DaemonSet has a policy and the deletion record is on. The CRDs stay, so it goes after those that have none.
	paced bool
	// bare is set if it does not write the DaemonSet's status.
	bare bool
	// guarded is set if it runs beside the stock controller. The guard stays, so it goes after the others.
	guarded bool
}

var contenders = []contender{
	{name: "stock", start: startStock},
	{name: "rollcall", start: startRollcall},
	{name: "floor", start: startFloor, bare: true},
	{name: "policy", start: startRollcall, paced: true},
	{name: "guarded-floor", start: startFloor, bare: true, guarded: true},
	{name: "guarded", start: startCompanion, bare: true, guarded: true, paced: true},
}

func rateLimit() []string {
	return []string{fmt.Sprint("--kube-api-qps=", qps), fmt.Sprint("--kube-api-burst=", burst)}
}

func startStock(t *trial) *process.Process {
	return t.Stock(t.b, append(rateLimit(), harness.SharedUser)...)
}

// startRollcall leaves out what the stock controller runs without here: leader election and a ServiceAccount.
func startRollcall(t *trial) *process.Process {
	return t.startController("--mode=replace", "--leader-elect=false", "--kubeconfig="+t.Kubeconfig)
}

func (t *trial) startController(args ...string) *process.Process {
	args = append(rateLimit(), args...)
	if *profiles != "" {
		t.profiler = harness.FreeAddress(t.b)
		args = append(args, "--pprof-bind-address="+t.profiler)
	}
	return t.Controller(t.b, args...)
}

func chosen(c contender) bool { return *only == "" || strings.Contains(","+*only+",", ","+c.name+",") }

func fleetSizes(b *testing.B, usual string) []int {
	var all []int
	for text := range strings.SplitSeq(cmp.Or(*sizes, usual), ",") {
		size, err := strconv.Atoi(text)
		if err != nil || size < smallestFleet {
			b.Fatalf("-nodes takes numbers from %d up, with commas between, not %q", smallestFleet, text)
		}
		all = append(all, size)
	}
	return all
}

// BenchmarkAlone has each contender cover a fleet with one DaemonSet and roll it out.
func BenchmarkAlone(b *testing.B) {
	var tables []*table
	for _, size := range fleetSizes(b, usualSizes) {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			f, results := newFleet(b, size), &table{title: fmt.Sprintf("%d nodes, one DaemonSet", size)}
			for _, c := range contenders {
				if !chosen(c) {
					continue
				}
				t := newTrial(b, f, c, c.name, results.column(c.name))
				f.createNamespace(c.name)
				if c.guarded {
					t.coverBesideStock()
				} else {
					t.firstCoverage()
					t.startUp()
					t.joins()
				}
				t.oneByOne()
				t.rest()
				t.end()
				f.clear(c.name)
			}
			results.print(os.Stdout)
			tables = append(tables, results)
		})
	}
	if len(tables) > 1 {
		printGrowth(os.Stdout, tables[0], tables[len(tables)-1])
	}
}

// BenchmarkCrowded has each contender work in a cluster with ten DaemonSets, ten other pods a node, and heartbeats.
func BenchmarkCrowded(b *testing.B) {
	all := fleetSizes(b, usualSizes)
	size := all[len(all)-1]
	f := newFleet(b, size)
	namespaces := f.crowd()
	f.beat()
	results := &table{title: fmt.Sprintf("%d nodes, %d DaemonSets, %d other pods, heartbeats", size, len(namespaces), size*workloadsPerNode)}
	for i, c := range contenders {
		if c.bare || !chosen(c) {
			continue
		}
		t := newTrial(b, f, c, namespaces[i], results.column(c.name))
		t.takeOver()
		t.startUp()
		t.idleFor(idlePeriod)
		t.joins()
		t.oneByOne()
		t.end()
		t.abandon()
	}
	results.print(os.Stdout)
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		harness.Must(tb, err)
		return value
	}
}
