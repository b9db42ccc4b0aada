package dump_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/dump"
	"rollcall.dev/rollcall/internal/files/dump/dumpgen"
	"rollcall.dev/rollcall/internal/files/manifest"
)

// BenchmarkDump reads two sizes: equal MB/s, and B/op in the ratio of the
// sizes, show that time and memory are linear.
func BenchmarkDump(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		cluster := dumpgen.Cluster{Nodes: nodes, PodsPerNode: 10}
		b.Run(fmt.Sprintf("json/nodes=%d", nodes), func(b *testing.B) { benchmarkDump(b, cluster, cluster.WriteJSON) })
		b.Run(fmt.Sprintf("yaml/nodes=%d", nodes), func(b *testing.B) { benchmarkDump(b, cluster, cluster.WriteYAML) })
	}
}

func benchmarkDump(b *testing.B, cluster dumpgen.Cluster, write func(io.Writer) error) {
	b.Helper()
	path := filepath.Join(b.TempDir(), "dump")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	writeErr := write(file)
	size, seekErr := file.Seek(0, io.SeekCurrent)
	if err := errors.Join(writeErr, seekErr, file.Close()); err != nil {
		b.Fatal(err)
	}
	b.SetBytes(size)
	b.ReportAllocs()
	for b.Loop() {
		s, err := dump.Read(manifest.Input{Paths: []string{path}}, snapshot.Scope{})
		if err != nil {
			b.Fatal(err)
		}
		if want := cluster.Nodes * cluster.PodsPerNode; len(s.Pods) != want {
			b.Fatalf("read %d pods, want %d", len(s.Pods), want)
		}
	}
}
