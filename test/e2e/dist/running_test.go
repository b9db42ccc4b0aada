package dist_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"rollcall.dev/rollcall/internal/buildinfo"
	"rollcall.dev/rollcall/test/harness"
)

const hostPlatform = runtime.GOOS + "/" + runtime.GOARCH

func TestTheArchivesBinaryRunsOutsideTheCheckout(t *testing.T) {
	r := openRelease(t)
	archive, ok := r.archives()[hostPlatform]
	if !ok {
		t.Fatalf("there is no archive for this machine: add %s to PLATFORMS", hostPlatform)
	}
	dir := t.TempDir()
	harness.Output(t, exec.Command("tar", "-xzf", filepath.Join(r.dir, archive), "-C", dir))
	info := useAsAUser(t, dir)
	harness.Equal(t, "the version", strings.TrimSuffix(info.Version, "+dirty"), "v"+r.chart.AppVersion)
	harness.Equal(t, "the date", info.Date, commitDate(t, r.root, info.Commit))
}

func TestGoInstallsBinaryRunsOutsideTheCheckout(t *testing.T) {
	r := openRelease(t)
	clone, dir := r.clone(), t.TempDir()
	// The flag is Go's default, which the developer's GOFLAGS may have changed.
	install := exec.Command("go", "install", "-buildvcs=auto", "./cmd/rollcall")
	install.Dir, install.Env = clone, append(os.Environ(), "GOBIN="+dir)
	harness.Output(t, install)
	head := strings.TrimSpace(harness.Output(t, exec.Command("git", "-C", clone, "rev-parse", "HEAD")))
	harness.Must(t, os.RemoveAll(clone))
	info := useAsAUser(t, dir)
	harness.Equal(t, "the commit", info.Commit, head)
	harness.Equal(t, "the date", info.Date, commitDate(t, r.root, head))
}

func commitDate(t *testing.T, checkout, commit string) string {
	date, err := time.Parse(time.RFC3339, strings.TrimSpace(harness.Output(t, exec.Command("git", "-C", checkout, "log", "-1", "--format=%cI", commit, "--"))))
	harness.Must(t, err)
	return date.UTC().Format(time.RFC3339)
}

// useAsAUser runs the rollcall in dir for the first part of the tutorial, as the controller and as kubectl's plugin, and returns the version that it tells.
func useAsAUser(t *testing.T, dir string) (info buildinfo.Info) {
	harness.Must(t, os.Symlink("rollcall", filepath.Join(dir, "kubectl-rollcall")))
	s, elsewhere := harness.New(t, harness.Options{}), t.TempDir()
	harness.Must(t, os.CopyFS(filepath.Join(elsewhere, "examples"), os.DirFS(harness.InCheckout(t, "examples"))))
	tutorial := harness.Steps(t, "docs/tutorial.md")
	t.Chdir(elsewhere)
	t.Setenv("PATH", dir+string(filepath.ListSeparator)+os.Getenv("PATH"))
	t.Setenv(harness.EnvRollcall, filepath.Join(dir, "rollcall"))

	for _, step := range tutorial {
		if step.Heading == tutorial[0].Heading {
			step.Follow(t, elsewhere, os.Environ())
		}
	}

	s.Controller(t, "--mode=replace")
	sc := s.Scope(t, 2)
	sc.CreateDaemonSet("agent", "agent:v1")
	sc.WaitRolledOut("agent", 2)

	type node struct{ Name, State string }
	var report struct{ Items []struct{ Nodes []node } }
	harness.Must(t, json.Unmarshal([]byte(s.Kubectl(t, "rollcall", "explain", "ds/agent", "--namespace="+sc.Namespace, "--output=json")), &report))
	harness.Equal(t, "explain's nodes", report.Items, []struct{ Nodes []node }{{[]node{{sc.Nodes[0], "Available"}, {sc.Nodes[1], "Available"}}}})

	harness.Must(t, json.Unmarshal([]byte(s.Kubectl(t, "rollcall", "version", "--output=json")), &info))
	harness.Equal(t, "the platform", info.Platform, hostPlatform)
	return info
}
