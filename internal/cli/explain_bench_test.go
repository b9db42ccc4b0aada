//go:build unix

package cli_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"rollcall.dev/rollcall/internal/files/dump/dumpgen"
	"rollcall.dev/rollcall/test/harness"
)

// BenchmarkExplain runs the whole command on two sizes. Equal CPU time for each node, and B/op in the ratio of the
// sizes, show that it is linear.
func BenchmarkExplain(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprintf("nodes=%d", nodes), func(b *testing.B) {
			file, err := os.Create(filepath.Join(b.TempDir(), "dump.json"))
			harness.Must(b, err)
			harness.Must(b, errors.Join(dumpgen.Cluster{Nodes: nodes, PodsPerNode: 10}.WriteJSON(file), file.Close()))
			b.ReportAllocs()
			before := cpuTime(b)
			for b.Loop() {
				output, code := runOn(b, file.Name(), "explain "+dumpgen.DaemonSet)
				if want := fmt.Sprintf("Failing  %d nodes", nodes/100); code != 0 || !strings.Contains(output, want) {
					b.Fatalf("want %q, got exit code %d:\n%s", want, code, output)
				}
			}
			cpu := (cpuTime(b) - before).Seconds() / float64(b.N)
			b.ReportMetric(cpu, "cpu-s/op")
			b.ReportMetric(cpu*1e6/float64(nodes), "cpu-µs/node")
		})
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	harness.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
