package configmap_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/model/configmap"
)

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// spec names a ConfigMap in every place that can. Those in capitals are to be redirected.
const spec = `
futureField: {name: a}
volumes:
- {name: a, configMap: {name: A, futureField: 1}}
- {name: b, projected: {sources: [{secret: {name: a}}, {configMap: {name: B, optional: true}}, {configMap: {name: kept}}]}}
- {name: c, secret: {secretName: b, optional: true}}
initContainers:
- {name: a, envFrom: [{configMapRef: {name: C}}], env: [{name: a, valueFrom: {configMapKeyRef: {name: D, key: a, optional: true}}}]}
containers:
- name: a
  envFrom: [{configMapRef: {name: D}}, {secretRef: {name: c}}]
  env: [{name: a, value: a}, {name: b, valueFrom: {configMapKeyRef: {name: E, key: a}}}, {name: c, valueFrom: {secretKeyRef: {name: d, key: a}}}]
`

func TestEveryReferenceIsFoundAndRedirected(t *testing.T) {
	original := strings.NewReplacer("name: A", "name: a", "name: B", "name: b", "name: C", "name: c", "name: D", "name: d", "name: E", "name: e").Replace(spec)
	typed := decode[corev1.PodSpec](t, original)
	if diff := cmp.Diff(configmap.Uses{"a": true, "b": false, "c": true, "d": true, "e": true, "kept": true}, configmap.UsesOf(&typed)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"a", "c", "d"}, sets.List(configmap.RequiredSecrets(&typed))); diff != "" {
		t.Error(diff)
	}
	raw := decode[map[string]any](t, original)
	redirected := configmap.Set{"a": "A", "b": "B", "c": "C", "d": "D", "e": "E"}.Redirect(raw)
	if diff := cmp.Diff(decode[map[string]any](t, spec), redirected) + cmp.Diff(decode[map[string]any](t, original), raw); diff != "" {
		t.Error(diff)
	}
}

func TestBundlesAreLeftAlone(t *testing.T) {
	const certificate = `-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n`
	for text, want := range map[string]bool{
		`{metadata: {name: kube-root-ca.crt}}`:                                                  true,
		`{metadata: {labels: {trust.cert-manager.io/bundle: a}}, data: {a: b}}`:                 true,
		`{metadata: {annotations: {rollcall.dev/config: Ignore}}, data: {a: b}}`:                true,
		`{data: {root-cert.pem: a}, binaryData: {store.jks: AAAA}}`:                             true,
		`{data: {bundle: "# An issuer\n` + certificate + `"}}`:                                  true,
		`{data: {ca.crt: "` + certificate + `", agent.conf: a}}`:                                false,
		`{data: {agent.conf: "level: debug\nca:\n` + certificate + `"}}`:                        false,
		`{metadata: {annotations: {rollcall.dev/config: Restore}}, binaryData: {plugin: AAAA}}`: false,
		`{}`: false,
	} {
		object := decode[corev1.ConfigMap](t, text)
		if got := configmap.NewSource(object.Name, &object).LeftAlone; got != want {
			t.Errorf("%s is left alone: %t, want %t", text, got, want)
		}
	}
}

func TestContentThatDiffersHasAnotherDigest(t *testing.T) {
	seen := map[configmap.Digest]string{}
	for _, text := range []string{`{}`, `{data: {a: ""}}`, `{data: {a: bc}}`, `{data: {ab: c}}`, `{binaryData: {a: YmM=}}`, `{binaryData: {a: YmQ=}}`, `{data: {a: b, c: ""}}`} {
		digest := configmap.NewSource("a", new(decode[corev1.ConfigMap](t, text))).Digest
		if other, ok := seen[digest]; ok {
			t.Errorf("%s and %s have one digest", text, other)
		}
		seen[digest] = text
	}
	if got := seen[configmap.NewSource("a", nil).Digest]; got != `{}` {
		t.Errorf("one that is absent is like %q", got)
	}
}

func TestOnlyACopyAsItWasMadeIsUsed(t *testing.T) {
	name := strings.Repeat("a", 199) + "." + strings.Repeat("b", 53)
	original := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{UID: "one"}, Data: map[string]string{"a": "b"}}
	made := configmap.NewCopyObject("agent", name, original)
	if problems := validation.IsDNS1123Subdomain(made.Name); len(problems) > 0 {
		t.Error(problems)
	}
	if got := configmap.NewCopy(made).Content; got != (configmap.Content{Source: name, Digest: configmap.NewSource(name, original).Digest}) {
		t.Errorf("the copy has %v", got)
	}
	if guess := (&corev1.ConfigMap{Data: original.Data}); configmap.NewCopyObject("agent", name, guess).Name == made.Name {
		t.Error("the name confirms a guess at the content")
	}
	for how, edit := range map[string]func(*corev1.ConfigMap){
		"other content":       func(c *corev1.ConfigMap) { c.Data["a"] = "c" },
		"mutable":             func(c *corev1.ConfigMap) { c.Immutable = nil },
		"another name":        func(c *corev1.ConfigMap) { c.Name = "a" },
		"another source":      func(c *corev1.ConfigMap) { c.Annotations["rollcall.dev/copy-of"] = "a" },
		"another DaemonSet's": func(c *corev1.ConfigMap) { c.Annotations["rollcall.dev/daemonset"] = "a" },
	} {
		edited := made.DeepCopy()
		if edit(edited); configmap.NewCopy(edited).Content != (configmap.Content{}) {
			t.Errorf("%s: it counts as a copy", how)
		}
	}
}
