// Package chaos puts rollouts through seeded faults, and judges them by watches of its own. See docs/reference/faults.md.
package chaos

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"rollcall.dev/rollcall/test/harness"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 0, "how many seeds to run")
	together  = flag.Int("together", 12, "how many seeds run on each of the two sandboxes at once")
	only      = flag.String("only", "", "run only the seeds whose profile's name has this in it")
)

func TestChaos(t *testing.T) {
	if *seeds == 0 {
		t.Skip("run it with make chaos")
	}
	if *firstSeed == 0 || *together < 1 {
		t.Fatal("the first seed, and how many run together, must be 1 or more")
	}
	if os.Getenv(harness.EnvRelease) == "" {
		t.Fatal("each seed upgrades from the last release, which make chaos builds")
	}
	// The observer's watches break as a matter of course.
	klog.SetLogger(logr.Discard())
	tally, byMode := newTally(), map[bool][]schedule{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		s := newSchedule(seed)
		if !strings.Contains(s.profile.String(), *only) {
			continue
		}
		byMode[s.companion] = append(byMode[s.companion], s)
		tally.scheduled(s)
	}
	if len(byMode) == 0 {
		t.Fatalf("none of these seeds has a profile with %q in its name; the profiles are %v", *only, profiles)
	}
	var modes sync.WaitGroup
	for companion, schedules := range byMode {
		modes.Go(func() {
			t.Run(profile{companion: companion}.String(), func(t *testing.T) {
				sandbox := newSandbox(t, companion)
				for batch := range slices.Chunk(schedules, *together) {
					if playTogether(t, sandbox, batch, tally); !sandbox.Up.Running() {
						return
					}
				}
			})
		})
	}
	modes.Wait()
	fmt.Print(tally)
	for _, missed := range tally.missed() {
		t.Errorf("%s was scheduled for %s, and never struck", missed.kind, missed.profile)
	}
}

func newSandbox(t *testing.T, companion bool) *harness.Sandbox {
	sandbox := harness.New(t, harness.Options{Stock: companion})
	sandbox.InstallCRDs(t)
	if !companion {
		return sandbox
	}
	sandbox.InstallGuard(t)
	spare := `{"spec": {"matchResources": {"namespaceSelector": {"matchExpressions": [{"key": "` + unguardedLabel + `", "operator": "DoesNotExist"}]}}}}`
	sandbox.Kubectl(t, "patch", "validatingadmissionpolicybinding", harness.Guard, "--type=merge", "--patch="+spare)
	// These configurations only get the certificate. Each seed has a copy for its own namespace.
	webhooks := sandbox.Webhooks(t)
	webhooks.ShippedTimeouts = true
	webhooks.Register()
	nowhere := []byte(`[{"op": "add", "path": "/webhooks/0/namespaceSelector", "value": {"matchLabels": {"nowhere": "true"}}}]`)
	api, name := sandbox.Client.AdmissionregistrationV1(), harness.WebhookConfiguration
	harness.Must(t, errors.Join(
		failure(api.MutatingWebhookConfigurations().Patch(t.Context(), name, types.JSONPatchType, nowhere, metav1.PatchOptions{})),
		failure(api.ValidatingWebhookConfigurations().Patch(t.Context(), name, types.JSONPatchType, nowhere, metav1.PatchOptions{}))))
	return sandbox
}

// stage is what the seeds that run together share.
type stage struct {
	sandbox *harness.Sandbox
	tally   *tally
	// ready is complete once every seed has its fleet.
	ready    meeting
	restarts map[kind]*restart
	// restarting is set while the API server restarts.
	restarting atomic.Bool
}

// restart strikes once every seed is in mid-rollout.
type restart struct {
	underWay    meeting
	begun, over atomic.Bool
}

// missed reports whether a fault is one that has come and gone for all.
func (s *stage) missed(k kind) bool { return s.restarts[k] != nil && s.restarts[k].over.Load() }

// meeting is complete when all its seeds have arrived.
type meeting struct {
	size    int
	mu      sync.Mutex
	arrived []uint64
}

func (m *meeting) arrive(seed uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Contains(m.arrived, seed) {
		m.arrived = append(m.arrived, seed)
	}
}

func (m *meeting) complete() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.arrived) == m.size
}

var components = map[kind][]string{
	etcdRestarted: {"etcd"},
	// As when their machine reboots. Left running, the other two would back off for up to a minute.
	serverRestarted: {"kube-apiserver", "kube-controller-manager", "kube-scheduler"},
}

func playTogether(t *testing.T, sandbox *harness.Sandbox, batch []schedule, tally *tally) {
	stage := &stage{sandbox: sandbox, tally: tally, ready: meeting{size: len(batch)}, restarts: map[kind]*restart{}}
	for _, k := range sharedKinds {
		stage.restarts[k] = &restart{underWay: meeting{size: len(batch)}}
	}
	var running sync.WaitGroup
	for _, s := range batch {
		running.Go(func() {
			began := time.Now()
			passed := t.Run(fmt.Sprint("seed=", s.seed), func(t *testing.T) {
				t.Cleanup(func() {
					if t.Failed() {
						t.Logf("%srepeat it with: make chaos SEED=%d SEEDS=1", s, s.seed)
					}
				})
				play(t, s, stage)
			})
			// A seed that fails keeps no other waiting.
			stage.ready.arrive(s.seed)
			for _, restart := range stage.restarts {
				restart.underWay.arrive(s.seed)
			}
			tally.ended(s, passed, time.Since(began))
		})
	}
	for _, k := range sharedKinds {
		restart := stage.restarts[k]
		for !restart.underWay.complete() {
			time.Sleep(tick)
		}
		stage.restarting.Store(k == serverRestarted)
		restart.begun.Store(true)
		if err := sandbox.Restart(t.Context(), components[k]...); err != nil {
			t.Error(err)
		}
		stage.restarting.Store(false)
		restart.over.Store(true)
	}
	running.Wait()
}

// cell is a place in the table of faults.
type cell struct {
	kind    kind
	profile profile
}

// tally counts what a run has done.
type tally struct {
	mu                                     sync.Mutex
	planned, strikes                       map[cell]int
	passed                                 int
	failed                                 []uint64
	changes, listed, deletions, lostInGaps int
	// secondPods counts those that came of the stock controller's creating pods too.
	secondPods int
	// onCopies counts the pods that got a copy of their ConfigMap.
	onCopies int
	// longestAmiss is the longest that a node had two pods or none.
	longestAmiss time.Duration
}

func newTally() *tally { return &tally{planned: map[cell]int{}, strikes: map[cell]int{}} }

func (t *tally) scheduled(s schedule) {
	for _, a := range s.acts {
		for _, f := range a.faults {
			t.planned[cell{f.kind, s.profile}]++
		}
	}
}

func (t *tally) struck(k kind, p profile, strikes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.strikes[cell{k, p}] += strikes
}

func (t *tally) judged(history []change, verdict *auditor) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.secondPods, t.longestAmiss = t.secondPods+verdict.secondPods, max(t.longestAmiss, verdict.longestAmiss)
	onCopies := sets.New[types.UID]()
	for _, c := range history {
		if c.pod != nil && c.pod.configMap != app {
			onCopies.Insert(c.pod.uid)
		}
		if t.changes++; c.listed && c.pod != nil {
			t.listed++
		}
	}
	t.onCopies += len(onCopies)
}

func (t *tally) recorded(deletions, inGaps int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.deletions, t.lostInGaps = t.deletions+deletions, t.lostInGaps+inGaps
}

func (t *tally) ended(s schedule, passed bool, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	verdict := "passed"
	if passed {
		t.passed++
	} else {
		verdict, t.failed = "FAILED", append(t.failed, s.seed)
	}
	fmt.Printf("seed %d (%s) %s in %s\n", s.seed, s.profile, verdict, took.Round(time.Second))
}

func (t *tally) missed() (cells []cell) {
	for c := range t.planned {
		if t.strikes[c] == 0 {
			cells = append(cells, c)
		}
	}
	return cells
}

func (t *tally) String() string {
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\nstrikes (times scheduled)")
	for _, p := range profiles {
		fmt.Fprint(table, "\t", p)
	}
	for _, k := range slices.Concat([]kind{upgraded}, sharedKinds, ownKinds) {
		fmt.Fprint(table, "\n", k)
		for _, p := range profiles {
			fmt.Fprintf(table, "\t%d (%d)", t.strikes[cell{k, p}], t.planned[cell{k, p}])
		}
	}
	fmt.Fprintln(table)
	_ = table.Flush() // A builder takes every write.
	fmt.Fprintf(&b, "\nThe observer saw %d changes; %d changes to pods only by listing anew.\n", t.changes, t.listed)
	fmt.Fprintf(&b, "Of %d deletions, %d came and went within a recorded gap.\n", t.deletions, t.lostInGaps)
	fmt.Fprintf(&b, "Beside the stock controller, a node got a second pod %d times.\n", t.secondPods)
	fmt.Fprintf(&b, "%d pods ran on a copy of their ConfigMap.\n", t.onCopies)
	fmt.Fprintf(&b, "Restarts aside, no node had two pods or none for longer than %s.\n", t.longestAmiss.Round(tick))
	fmt.Fprintf(&b, "%d seeds passed, and %d failed %v.\n", t.passed, len(t.failed), slices.Sorted(slices.Values(t.failed)))
	return b.String()
}
