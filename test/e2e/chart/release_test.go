package chart_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/simulate"
)

// These tests hold this checkout to the promises of docs/compatibility.md, against the last release as git has it.

// releasedTag is the tag of the image that stands for the release's binary.
const releasedTag = "released"

// installRelease installs the release's own chart, with the ports and time limits of localChart.
func (c *cluster) installRelease(mode string) {
	c.t.Helper()
	dir := filepath.Join(c.t.TempDir(), "rollcall")
	harness.Must(c.t, os.CopyFS(dir, os.DirFS(filepath.Join(harness.LastRelease(c.t), "deploy/chart"))))
	c.fitToSandbox(dir, "  port: 10250")
	c.set("RELEASED", harness.ReleasedBinary(c.t))
	c.must(fmt.Sprintf(`helm package --version 0.0.1 --app-version %s %s
		helm install rollcall rollcall-0.0.1.tgz --namespace kube-system --wait \
			--set mode=%s,image.repository="$REPOSITORY",apiServer.host="$API_HOST",apiServer.port="$API_PORT"`, releasedTag, dir, mode))
}

// storedRollout is a state in which the release leaves a DaemonSet.
type storedRollout struct {
	name, image, rollout string
	phase                v1alpha1.Phase
	// updated is how many nodes then have the image.
	updated int
}

const stuck = "agent:v2-stuck"

var storedRollouts = []storedRollout{
	{"finished", v2, "{}", v1alpha1.PhaseStable, 3},
	{"waiting", v2, asksFirst, v1alpha1.PhaseWaiting, 1},
	{"halted", bad, "{onFailure: Halt, gates: {maxRestarts: 0}}", v1alpha1.PhaseHalted, 1},
	{"rolled-back", bad, rollsBack, v1alpha1.PhaseRolledBack, 0},
	{"in-a-slot", stuck, "{waves: [{name: canary, count: 1, soak: 1s}], gates: {progressDeadline: 1h}}", v1alpha1.PhaseProgressing, 1},
}

// awaitStored waits until every DaemonSet is in its state, and returns what the policies must not forget.
func (c *cluster) awaitStored() map[string][]string {
	c.t.Helper()
	learnt := map[string][]string{}
	for _, r := range storedRollouts {
		c.await(r.name, r.phase)
		images := harness.Everywhere(v1, c.Nodes...)
		maps.Copy(images, harness.Everywhere(r.image, c.Nodes[:r.updated]...))
		c.WaitImages(r.name, images)
		status := c.GetPolicy(r.name).Status
		learnt[r.name] = []string{status.StableRevision, status.TargetRevision}
		for _, failure := range status.FailedRevisions {
			learnt[r.name] = append(learnt[r.name], failure.Revision, string(failure.Reason), failure.Message)
		}
	}
	return learnt
}

func TestUpgradeFromTheLastRelease(t *testing.T) {
	for _, mode := range []string{"companion", "replace"} {
		t.Run(mode, func(t *testing.T) {
			c := newCluster(t, 3)
			strategy := func(*appsv1.DaemonSet) {}
			if mode == "companion" {
				c.stockOn()
				strategy = harness.OnDelete
			}
			c.installRelease(mode)
			for _, r := range storedRollouts {
				c.CreateDaemonSet(r.name, v1, strategy)
			}
			for _, r := range storedRollouts {
				c.WaitRolledOut(r.name, len(c.Nodes))
				c.ApplyPolicy(r.name, "rollout: "+r.rollout)
				c.await(r.name, v1alpha1.PhaseStable)
				c.SetImage(r.name, r.image)
			}
			learnt := c.awaitStored()
			// Three nodes of one rollout, one of three others, and one there and back.
			const deleted = 3 + 3 + 2
			var records []any
			harness.Eventually(t, "the release to have stored every deletion", func() error {
				// Until the first are stored, the command infers as many from events.
				listing := c.document(`"$RELEASED" deletions -A -o json`)
				if records, _ = listing["items"].([]any); len(records) != deleted || listing["partial"] != false {
					return fmt.Errorf("%v", listing)
				}
				return nil
			})
			keys, observers := c.keysOfEveryCommand(`"$RELEASED"`), map[string]*harness.Observer{}
			for _, r := range storedRollouts {
				observers[r.name] = c.Observe(r.name)
			}

			// The runbook ends with doctor, which objects to the two failed rollouts.
			result := c.shell(section(t, "Upgrade", 1))
			harness.Equal(t, "the exit code of the upgrade:\n"+result.Stdout+result.Stderr, result.ExitCode, 1)
			wantText(t, "the upgrade's output", result.Stdout, "has been upgraded", "is Halted", "is RolledBack")
			for _, r := range storedRollouts {
				// The status is the new controller's once it has seen this.
				c.UpdateDaemonSet(r.name, func(ds *appsv1.DaemonSet) { *ds.Spec.RevisionHistoryLimit++ })
			}
			harness.Equal(t, "what the policies have learnt", c.awaitStored(), learnt)
			harness.Equal(t, "the deletion record", c.items(`rollcall deletions -A -o json`), records)
			harness.Equal(t, "the keys that are gone from JSON", sets.List(keys.Difference(c.keysOfEveryCommand("rollcall"))), []string{})
			for name, observer := range observers {
				history := observer.History()
				harness.Equal(t, "the nodes whose pod of "+name+" has changed", append(history.Deletions().Nodes(), history.Creations().Nodes()...), nil)
			}

			for _, name := range []string{"halted", "rolled-back"} {
				c.join(name, v1, stockManager, "rollcall")
			}
			c.must(`rollcall promote ds/waiting --namespace "$NAMESPACE"
				rollcall abort ds/halted --namespace "$NAMESPACE"`)
			c.await("halted", v1alpha1.PhaseRolledBack)
			for _, node := range c.Nodes {
				c.SetNodeBehavior(node, simulate.Healthy)
			}
			for name, image := range map[string]string{"finished": v2, "waiting": v2, "halted": v1, "rolled-back": v1, "in-a-slot": stuck} {
				c.WaitImages(name, harness.Everywhere(image, c.Nodes...))
			}
			c.await("waiting", v1alpha1.PhaseStable)
			c.await("in-a-slot", v1alpha1.PhaseStable)
		})
	}
}

// document returns what a command prints as JSON, whatever its exit code.
func (c *cluster) document(command string) (document map[string]any) {
	c.t.Helper()
	result := c.shell(command)
	if err := json.Unmarshal([]byte(result.Stdout), &document); err != nil {
		c.t.Fatalf("%s: %v\n%s%s", command, err, result.Stdout, result.Stderr)
	}
	return document
}

func (c *cluster) items(command string) []any {
	c.t.Helper()
	items, _ := c.document(command)["items"].([]any)
	return items
}

// keysOfEveryCommand returns the path of each key that a binary's commands print, with the type of its value.
func (c *cluster) keysOfEveryCommand(binary string) sets.Set[string] {
	c.t.Helper()
	keys := sets.New[string]()
	var collect func(path string, value any)
	collect = func(path string, value any) {
		keys.Insert(fmt.Sprintf("%s: %T", path, value))
		switch value := value.(type) {
		case map[string]any:
			for key, child := range value {
				collect(path+"."+key, child)
			}
		case []any:
			for _, child := range value {
				collect(path+"[]", child)
			}
		}
	}
	next, err := json.Marshal(c.DaemonSet("finished", "agent:v3"))
	harness.Must(c.t, err)
	manifest, pod := harness.TempFile(c.t, "next.json", string(next)), c.WaitPod("finished", c.Nodes[0], v2).Name
	for _, command := range []string{"status", "explain", "deletions", "why pod/" + pod, "plan -f " + manifest, "doctor", "version"} {
		collect(strings.Fields(command)[0], c.document(binary+" "+command+` --namespace "$NAMESPACE" -o json`))
	}
	return keys
}

func TestTheLastReleasesValuesAreAccepted(t *testing.T) {
	needHelm(t)
	result := offline(t, "template", "rollcall", shippedChart(t), "--values", filepath.Join(harness.LastRelease(t), "deploy/chart/values.yaml"),
		"--set", "image.repository="+repository)
	harness.Equal(t, "the exit code: "+result.Stderr, result.ExitCode, 0)
}

var (
	commandInHelp = regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`)
	flagInHelp    = regexp.MustCompile(`(?m)^ +((?:-\w, )?--[a-z-]+)`)
)

func TestTheLastReleasesCommandsAndFlagsExist(t *testing.T) {
	needHelm(t)
	current, err := harness.RollcallBinary()
	harness.Must(t, err)
	found := func(pattern *regexp.Regexp, binary string, args ...string) (names []string) {
		for _, match := range pattern.FindAllStringSubmatch(harness.Output(t, exec.CommandContext(t.Context(), binary, append(args, "--help")...)), -1) {
			names = append(names, match[1])
		}
		if len(names) == 0 {
			t.Fatalf("%s %s has nothing like %s in its help", binary, args, pattern)
		}
		return names
	}
	for _, command := range found(commandInHelp, harness.ReleasedBinary(t)) {
		flags := found(flagInHelp, current, command)
		gone := slices.DeleteFunc(found(flagInHelp, harness.ReleasedBinary(t), command), func(flag string) bool { return slices.Contains(flags, flag) })
		harness.Equal(t, "the flags that "+command+" has lost", gone, []string{})
	}
}
