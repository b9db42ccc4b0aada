package owners_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/fluxcd/pkg/ssa/jsondiff"

	"rollcall.dev/rollcall/test/harness"
)

// helm delivers a chart whose only template is the manifest.
type helm struct {
	helmVersion

	app  *app
	home string
	// revisions holds the manifest of each of the release's revisions, from the first.
	revisions []string
	// output is what the last command printed.
	output []byte
}

type helmVersion struct {
	binary string
	// atomicFlag has a failed upgrade rolled back, and forceFlag has an upgrade undo another client's edit.
	atomicFlag, forceFlag string
}

var (
	helm3 = helmVersion{os.Getenv("ROLLCALL_HELM3_BINARY"), "--atomic", ""}
	helm4 = helmVersion{os.Getenv("ROLLCALL_HELM_BINARY"), "--rollback-on-failure", "--force-conflicts"}
)

const helmRelease = "vendor"

func openHelm(a *app, version helmVersion) *helm {
	h := &helm{helmVersion: version, app: a, home: a.t.TempDir()}
	harness.Must(a.t, os.MkdirAll(filepath.Join(h.home, "chart/templates"), 0o700))
	harness.Must(a.t, os.WriteFile(filepath.Join(h.home, "chart/Chart.yaml"), []byte("{apiVersion: v2, name: vendor, version: 1.0.0}"), 0o600))
	return h
}

// helmGaveUp is how either version says that its wait failed.
var helmGaveUp = regexp.MustCompile(`context deadline|not ready\. status: `)

func (h *helm) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(h.app.t.Context(), h.binary, append(args, "--namespace="+h.app.Namespace)...)
	cmd.Dir, cmd.Env = h.home, []string{"HOME=" + h.home, "KUBECONFIG=" + h.app.Sandbox.Kubeconfig}
	return cmd
}

func (h *helm) run(patience time.Duration, args ...string) error {
	if patience != noWait {
		args = append(args, "--wait", "--timeout="+patience.String())
	}
	cmd := h.command(args...)
	output, err := cmd.CombinedOutput()
	switch h.output = output; {
	case err == nil:
		return nil
	case helmGaveUp.Match(output):
		return fmt.Errorf("%w: %s", errUnfinished, output)
	default:
		return fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
}

func (h *helm) upgrade(manifest string, patience time.Duration, flags ...string) error {
	if err := os.WriteFile(filepath.Join(h.home, "chart/templates/manifest.yaml"), []byte(manifest), 0o600); err != nil {
		return err
	}
	h.revisions = append(h.revisions, manifest)
	return h.run(patience, append([]string{"upgrade", "--install", "--history-max=0", helmRelease, "./chart"}, flags...)...)
}

func (h *helm) deliver(manifest string, patience time.Duration) error {
	return h.upgrade(manifest, patience)
}

// deliverOrRollBack expects the upgrade to fail, and Helm to go back to the given manifest.
func (h *helm) deliverOrRollBack(manifest, last string, patience time.Duration) error {
	err := h.upgrade(manifest, patience, h.atomicFlag)
	h.revisions = append(h.revisions, last)
	return err
}

func (h *helm) revert(manifest string, patience time.Duration) error {
	revision := slices.Index(h.revisions, manifest) + 1
	h.revisions = append(h.revisions, manifest)
	return h.run(patience, "rollback", "--history-max=0", helmRelease, strconv.Itoa(revision))
}

// drift is the drift detection of Flux's HelmRelease, since Helm has none.
func (h *helm) drift(manifest string) (found []string) {
	objects := h.app.mustRead(manifest)
	for _, object := range objects {
		addLabel(object, "app.kubernetes.io/managed-by", "Helm")
	}
	diffs, err := jsondiff.UnstructuredList(h.app.t.Context(), h.app.cluster.client, objects, jsondiff.FieldOwner("helm-controller"))
	harness.Must(h.app.t, err)
	for _, diff := range diffs {
		if diff.Type != jsondiff.DiffTypeNone {
			found = append(found, fmt.Sprint(diff.GetName(), ": ", diff.Type, " ", diff.Patch))
		}
	}
	return found
}
