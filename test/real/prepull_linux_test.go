package real_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/test/harness"
)

// pullTime is how long the registry takes over the layer of each image but the first.
const pullTime = 20 * time.Second

// slowRegistry serves some tags of one repository on loopback, and returns its name. Each image has one program, sleep, and no shell.
func slowRegistry(t *testing.T, tags ...string) string {
	program, err := exec.LookPath("busybox")
	harness.Must(t, err)
	sleep, err := os.ReadFile(program)
	harness.Must(t, err)
	type object struct {
		data      []byte
		mediaType string
		delay     time.Duration
	}
	digest := func(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }
	objects := map[string]object{}
	store := func(o object) (descriptor string) {
		objects[digest(o.data)] = o
		return fmt.Sprintf(`{"mediaType": %q, "digest": %q, "size": %d}`, o.mediaType, digest(o.data), len(o.data))
	}
	for i, tag := range tags {
		layer := object{tarOf(t, map[string][]byte{"sleep": sleep, "version": []byte(tag)}), "application/vnd.oci.image.layer.v1.tar", time.Duration(min(i, 1)) * pullTime}
		config := object{mediaType: "application/vnd.oci.image.config.v1+json", data: fmt.Appendf(nil,
			`{"os": "linux", "architecture": %q, "config": {"Entrypoint": ["/sleep", "86400"]}, "rootfs": {"type": "layers", "diff_ids": [%q]}}`, runtime.GOARCH, digest(layer.data))}
		const manifestType = "application/vnd.oci.image.manifest.v1+json"
		objects[tag] = object{mediaType: manifestType, data: fmt.Appendf(nil,
			`{"schemaVersion": 2, "mediaType": %q, "config": %s, "layers": [%s]}`, manifestType, store(config), store(layer))}
		store(objects[tag])
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o, found := objects[path.Base(r.URL.Path)]
		if !found {
			http.NotFound(w, r)
			return
		}
		time.Sleep(o.delay)
		w.Header().Set("Content-Type", o.mediaType)
		w.Header().Set("Content-Length", strconv.Itoa(len(o.data)))
		w.Header().Set("Docker-Content-Digest", digest(o.data))
		_, _ = w.Write(o.data) // The runtime reports what it did not get.
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String() + "/agent"
}

func TestPrePullShortensTheTimeWithoutADaemon(t *testing.T) {
	isolated(t, func(t *testing.T) {
		c, repository := newCluster(t), slowRegistry(t, "v1", "v2", "v3")
		harness.Must(t, os.WriteFile(filepath.Join(cniConfigDir, "pods.conflist"), podNetwork(t), 0o644))
		c.waitNode(corev1.ConditionTrue, "")
		c.InstallCRDs(t)
		c.Controller(t, "--mode=replace", "--leader-elect=false")
		sc := c.Scope(t, 0)
		// As process 1, sleep would ignore SIGTERM.
		sc.CreateDaemonSet("agent", repository+":v1", onRealNode, func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.ShareProcessNamespace = new(true) })
		sc.WaitRolledOut("agent", 1)
		helpers := sc.ObserveHelpers()

		release := func(tag, rollout, phase string) harness.History {
			sc.ApplyPolicy("agent", "rollout: {onFailure: Rollback, probation: 0s, waves: [{name: all, soak: 15s}], "+rollout+"}")
			waitPhase(t, sc, "Stable")
			observer := sc.Observe("agent")
			sc.SetImage("agent", repository+":"+tag)
			waitPhase(t, sc, phase)
			sc.WaitNoHelpers()
			return observer.History()
		}
		without, with := gapOf(t, release("v2", "prePull: Never", "Stable")), gapOf(t, release("v3", "prePull: FirstWave", "Stable"))
		t.Logf("the node had no daemon for %s without pre-pull, and for %s with it: %.1f times shorter", without, with, without.Seconds()/with.Seconds())
		if without < 5*with {
			t.Error("that is less than 5 times")
		}

		harness.Equal(t, "the pods that a mistyped image has cost", len(release("v4", "gates: {progressDeadline: 30s}", "RolledBack").Deletions()), 0)
		harness.Must(t, harness.Contains(sc.GetPolicy("agent").Status.Reason, "could not pull "+repository+":v4", "not found"))
		checkHelpers(t, helpers.History())
	})
}

// gapOf returns the time from a pod's deletion until another is Ready.
func gapOf(t *testing.T, history harness.History) time.Duration {
	deleted := slices.IndexFunc(history, func(m harness.Moment) bool { return m.Deleted })
	ready := slices.IndexFunc(history, func(m harness.Moment) bool {
		return deleted >= 0 && m.Pod != nil && m.Pod.UID != history[deleted].Pod.UID && harness.PodReady(m.Pod)
	})
	if ready < 0 {
		t.Fatal("the pod was not replaced")
	}
	return history[ready].At.Sub(history[deleted].At).Round(100 * time.Millisecond)
}

// checkHelpers checks that no helper pod has run anything, and that each kind came as far as it must.
func checkHelpers(t *testing.T, history harness.History) {
	furthest := map[cluster.Purpose]cluster.HelperStage{}
	var states []string
	for _, moment := range history[1:] {
		h := cluster.NewHelper(moment.Pod)
		furthest[h.Purpose] = max(furthest[h.Purpose], h.Stage)
		for _, status := range moment.Pod.Status.ContainerStatuses {
			states = append(states, fmt.Sprintf("%s: %s, imageID=%t", h.Purpose, state(status.State), status.ImageID != ""))
			if ended := status.State.Terminated; status.State.Running != nil || (ended != nil && ended.Reason != "StartError" && !cluster.EndedByNode(ended)) {
				t.Errorf("pod %s has run a program: %+v", h.Name, status.State)
			}
		}
	}
	t.Logf("the helper pods showed:\n%s", strings.Join(slices.Compact(states), "\n"))
	harness.Equal(t, "how far the helper pods came", furthest, map[cluster.Purpose]cluster.HelperStage{cluster.PrePull: cluster.Pulled, cluster.Trial: cluster.Pulled})
}
