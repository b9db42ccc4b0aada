package advice_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/internal/analysis/preview"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/text"
	"rollcall.dev/rollcall/test/harness"
)

// change is a new image for the rig's DaemonSet of which plan warns, and how its advice is followed.
type change struct {
	// running is merged into the pod spec of the DaemonSet that runs, and template into that of the manifest.
	running, template string
	// objects are created beforehand, and files are planned and applied with the manifest. Both are filled as a problem's are.
	objects, files string
	// before runs once the DaemonSet has rolled out.
	before func(*draft)
	// code is that of the warning. Its message and fix must have each of the phrases in says, which | separates.
	code preview.Code
	says string
	// pending has the change applied first, to see that the new pod on the first node is Pending, as the plan says.
	pending bool
	follow  func(*draft)
	// leftOut is set if the advice is to do without a pod on the first node, and kept if that keeps its old one.
	leftOut, kept bool
}

// draft is the files of a change.
type draft struct {
	*rig

	manifest *appsv1.DaemonSet
	files    string
	fix      string
}

func (d *draft) merge(fields string) { pt.Spec("{" + d.fill(fields) + "}")(d.manifest) }

func (d *draft) add(object string) { d.files += "\n---\n" + d.fill(object) }

func (d *draft) write() string {
	return harness.TempFile(d.t, "manifest.yaml", d.files+"\n---\n"+pt.Manifests(d.t, d.manifest, ""))
}

func (d *draft) apply() { d.Kubectl("apply", "-f", d.write()) }

func (d *draft) runPlan() harness.Result {
	return d.Sandbox.Rollcall(d.t, "plan", "-f", d.write(), "-n", d.Namespace, "--kubeconfig", d.Sandbox.Kubeconfig, "-o", "json")
}

func (d *draft) plan() (result preview.Result, exit int) {
	var list struct{ Items []preview.Result }
	out := d.runPlan()
	if err := json.Unmarshal([]byte(out.Stdout), &list); err != nil {
		d.t.Fatalf("%v: %+v", err, out)
	}
	return list.Items[0], out.ExitCode
}

// pasteFix runs the commands in the fix.
func (d *draft) pasteFix() {
	commands := text.InlineCommands(d.fix)
	for _, command := range commands {
		d.paste(command)
	}
	if len(commands) == 0 {
		d.t.Fatalf("there is no command in %q", d.fix)
	}
}

// rewrite follows a fix by changing the manifest.
func rewrite(fields string) func(*draft) { return func(d *draft) { d.merge(fields) } }

// supply follows a fix by adding to the files.
func supply(object string) func(*draft) { return func(d *draft) { d.add(object) } }

// newDraft rolls the DaemonSet out, and gives its manifest a new image.
func newDraft(t *testing.T, s *harness.Sandbox, edits ...pt.Edit) *draft {
	sc := s.Scope(t, 2)
	d := &draft{rig: &rig{Scope: sc, t: t, node: sc.Nodes[0]}, manifest: sc.DaemonSet("agent", "agent:v1")}
	d.merge("containers: [{name: main, readinessProbe: {exec: {command: ['true']}}}]")
	for _, edit := range edits {
		edit(d.manifest)
	}
	d.apply()
	d.WaitRolledOut("agent", 2)
	pt.V2(d.manifest)
	return d
}

func (c change) runOn(t *testing.T, s *harness.Sandbox) {
	t.Parallel()
	d := newDraft(t, s, pt.Spec("{"+c.running+"}"))
	if c.objects != "" {
		d.Create(d.fill(c.objects))
	}
	if d.merge(c.template); c.files != "" {
		d.add(c.files)
	}
	if c.before != nil {
		c.before(d)
	}
	warned := func(w preview.Finding) bool {
		return w.Code == c.code && harness.Contains(w.Message+"\n"+w.Fix, strings.Split(d.fill(c.says), "|")...) == nil
	}
	// Admission learns of a new object a moment after it is stored.
	harness.Eventually(t, "the warning "+string(c.code), func() error {
		r, exit := d.plan()
		i := slices.IndexFunc(r.Warnings, warned)
		if i < 0 || (c.pending && (exit != 1 || !slices.Contains(r.Stuck, d.node))) {
			return fmt.Errorf("exit code %d: %+v", exit, r)
		}
		d.fix = r.Warnings[i].Fix
		return nil
	})
	if c.pending {
		d.apply()
		d.awaitPending()
	}
	c.follow(d)
	harness.Eventually(t, "the plan to pass", func() error {
		if r, exit := d.plan(); exit != 0 || slices.ContainsFunc(r.Warnings, warned) {
			return fmt.Errorf("exit code %d: %+v", exit, r)
		}
		return nil
	})
	d.apply()
	want := harness.Everywhere("agent:v2", d.Nodes...)
	if c.kept {
		want[d.node] = "agent:v1"
	} else if c.leftOut {
		delete(want, d.node)
	}
	d.WaitImages("agent", want)
}

func (d *draft) awaitPending() {
	unscheduled := func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse
	}
	harness.Eventually(d.t, "the scheduler to refuse the new pod", func() error {
		pods := d.Pods("agent")
		if !slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
			return harness.NodeOf(&pod) == d.node && slices.ContainsFunc(pod.Status.Conditions, unscheduled)
		}) {
			return fmt.Errorf("the pods are:\n%s", harness.DescribePods(pods))
		}
		return nil
	})
}
