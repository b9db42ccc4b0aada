// Package leaks_test plants a password in a pod template, and looks for it in all that rollcall says.
package leaks_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/test/harness"
)

// sandbox has no DaemonSet controller. Tests run one after another, and each starts those that it needs.
var sandbox *harness.Sandbox

func TestMain(m *testing.M) {
	harness.Main(m, &sandbox, harness.Options{AuditPolicy: "testdata/audit-policy.yaml"}, 1)
}

const (
	agent = "agent"
	// password starts every planted value.
	password = "Sw0rdfish"
	hidden   = "(hidden"
)

// release gives a template an image, and passwords of its own in env, args and an annotation.
func release(tag string) func(*appsv1.DaemonSet) {
	return func(ds *appsv1.DaemonSet) {
		template := &ds.Spec.Template
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, "token", password+"Note"+tag)
		c := &template.Spec.Containers[0]
		c.Image = agent + ":" + tag
		c.Env = []corev1.EnvVar{{Name: "DB_PASSWORD", Value: password + "Env" + tag}}
		c.Args = []string{"--key=" + password + "Flag" + tag, "--token", password + "Word" + tag}
	}
}

// rig is an OnDelete DaemonSet that runs release v1.
type rig struct {
	*harness.Scope

	t *testing.T
}

func newRig(t *testing.T, nodes int) *rig {
	r := &rig{sandbox.Scope(t, nodes), t}
	r.CreateDaemonSet(agent, agent, harness.OnDelete, release("v1"))
	r.WaitRolledOut(agent, nodes)
	return r
}

var leak = regexp.MustCompile(`.{0,120}` + password + `.{0,40}`)

// clean checks that a text lacks the password, and has the phrases that show it to be the right text.
func (r *rig) clean(what, text string, phrases ...string) {
	r.t.Helper()
	// A line may be broken anywhere.
	if found := leak.FindString(strings.Join(strings.Fields(text), "")); found != "" {
		r.t.Errorf("the password is in %s: %s", what, found)
	} else if err := harness.Contains(harness.Unwrapped(text), phrases...); err != nil {
		r.t.Errorf("%s: %.3000v", what, err)
	}
}

func (r *rig) run(command string) string {
	r.t.Helper()
	result := sandbox.Rollcall(r.t, append(strings.Fields(command), "--namespace="+r.Namespace)...)
	return result.Stdout + result.Stderr
}

// hides checks that a command has the password to show, and does so only on request.
func (r *rig) hides(command string, phrases ...string) {
	r.t.Helper()
	r.clean(command, r.run(command), append(phrases, hidden)...)
	if err := harness.Contains(r.run(command+" --show-values"), password); err != nil {
		r.t.Errorf("%s --show-values: %v", command, err)
	}
}

// manifest returns the DaemonSet in a release, as YAML.
func (r *rig) manifest(tag string) string {
	ds := r.DaemonSet(agent, agent)
	ds.APIVersion, ds.Kind = "apps/v1", "DaemonSet"
	harness.OnDelete(ds)
	release(tag)(ds)
	text, err := yaml.Marshal(ds)
	harness.Must(r.t, err)
	return string(text)
}

func (r *rig) file(text string) string { return harness.TempFile(r.t, "file.yaml", text) }

// await waits until the policy's status is current and says a phrase.
func (r *rig) await(phrase string) {
	r.t.Helper()
	harness.Eventually(r.t, "the policy to say "+phrase, func() error {
		p := r.GetPolicy(agent)
		if err := policy.Lag(p, r.GetDaemonSet(agent)); err != nil {
			return err
		}
		return harness.Contains(fmt.Sprint(policy.ReasonOf(&p.Status), p.Status.Reason), phrase)
	})
}

// awaitEvents returns the namespace's events, once they have a phrase.
func (r *rig) awaitEvents(phrase string) (events string) {
	r.t.Helper()
	harness.Eventually(r.t, "an event with "+phrase, func() error {
		events = r.Kubectl("get", "events", "-o=json")
		return harness.Contains(events, phrase)
	})
	return events
}

// objection starts the message of the admission policy that object installs.
const objection = "we object to"

// object has the API server quote the values of a release's pods or DaemonSets, in a refusal (Deny) or a warning (Warn).
func (r *rig) object(tag, resource, action string) {
	r.t.Helper()
	name, template := r.Namespace+"-"+tag, "object"
	if resource == "daemonsets" {
		template = "object.spec.template"
	}
	r.Create(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[2]s}}
    resourceRules: [{operations: [CREATE, UPDATE], apiGroups: ["*"], apiVersions: [v1], resources: [%[3]s]}]
  variables: [{name: c, expression: "%[4]s.spec.containers[0]"}]
  validations:
  - expression: variables.c.image != 'agent:%[5]s'
    messageExpression: "'%[6]s ' + variables.c.env[0].value + ' ' + variables.c.args[0] + ' ' + variables.c.args[2] + ' ' + %[4]s.metadata.annotations.token"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [%[7]s]}
`, name, r.Namespace, resource, template, tag, objection, action))

	trial := r.manifest(tag)
	if resource == "pods" {
		ds := r.DaemonSet(agent, agent)
		release(tag)(ds)
		ds.Spec.Template.Name = "trial"
		text, err := yaml.Marshal(ds.Spec.Template)
		harness.Must(r.t, err)
		trial = "apiVersion: v1\nkind: Pod\n" + string(text)
	}
	harness.Eventually(r.t, "the admission policy to be in force", func() error {
		cmd := sandbox.KubectlCommand(r.t, "create", "--dry-run=server", "--validate=false", "--namespace="+r.Namespace, "--filename=-")
		return harness.Contains(harness.Run(r.t, harness.WithStdin(cmd, trial)).Stderr, objection+" "+password)
	})
}
