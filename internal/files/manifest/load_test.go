package manifest_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/files/manifest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sample is one DaemonSet, as YAML and as indented JSON.
func sample() (asYAML, asJSON string) {
	text := must(os.ReadFile("testdata/agent.yaml"))
	return string(text), string(must(json.MarshalIndent(json.RawMessage(must(yaml.YAMLToJSON(text))), "", "  "))) + "\n"
}

func stdin(text string) manifest.Input {
	return manifest.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)}
}

func edit(text string, pairs ...string) string {
	edited := strings.NewReplacer(pairs...).Replace(text)
	if edited == text {
		panic(fmt.Sprintf("nothing to replace: %q", pairs))
	}
	return edited
}

func upTo(text, end string) string {
	before, _, _ := strings.Cut(text, end)
	return before
}

func item(text string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
}

const (
	configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  rule: |\n    ---\n    {{ $labels.node }}\n"
	logs      = "==== START logs for container c of pod n/p ====\n{\"kind\": \"Pod\"\n---\n\t\xff\x1b[0m no line break==== END logs for container c of pod n/p ====\n"
)

func TestEveryFormReadsLikeTheCleanFile(t *testing.T) {
	y, j := sample()
	bareYAML := edit(y, "apiVersion: apps/v1\nkind: DaemonSet\n", "")
	bareJSON := edit(j, `"apiVersion": "apps/v1",`, "", `"kind": "DaemonSet",`, "")
	bulk := item(configMap + "  bulk: " + strings.Repeat("x", 3<<20))
	want := must(manifest.Load(stdin(y), "default")).DaemonSets[0].Object

	for name, text := range map[string]string{
		"JSON":                         j,
		"JSON array":                   "[" + j + "]",
		"JSON between markers":         "---\n" + j + "---\n" + configMap,
		"flow style":                   "---\n" + edit(j, `"apiVersion"`, "# comment\napiVersion"),
		"List":                         "apiVersion: v1\nitems:\n" + item(configMap) + item(y) + "kind: List\n",
		"List in a List":               `{"kind":"List","apiVersion":"v1","items":[{"kind":"List","apiVersion":"v1","items":[` + j + `]}]}`,
		"typed list":                   `{"kind":"DaemonSetList","apiVersion":"apps/v1","items":[` + bareJSON + `]}`,
		"typed list, kind last":        "apiVersion: apps/v1\nitems:\n" + item(bareYAML) + "kind: DaemonSetList\n",
		"long list":                    "apiVersion: v1\nitems:\n" + bulk + "# comment\n\n" + item(y) + "kind: List\n",
		"long indented typed list":     "apiVersion: apps/v1\r\nitems:\r\n  " + edit(bulk+item(bareYAML), "\n", "\r\n  ") + "\r\nkind: DaemonSetList\r\n",
		"empty lists":                  `{"kind":"PodList","apiVersion":"v1","items":null}{"apiVersion":"v1","items":[],"kind":"List"}` + j,
		"helm template":                "---\n# Source: a.yaml\n---\n# Source: b.yaml\n" + configMap + "--- # c\n" + y + "...\n---\nnull\n---\n{}\n---\n",
		"directive":                    "%YAML 1.1\n---\n" + y,
		"logs after JSON":              j + logs + logs + j,
		"logs after YAML":              configMap + logs + "---\n" + y + logs,
		"anchors":                      edit(y, "matchLabels:", "matchLabels: &l", "      labels:\n        app: agent", "      labels: *l"),
		"merge key with an override":   edit(y, "- name: main", "- <<: {name: main, image: old}"),
		"scalars as kubectl has":       edit(y, "true", "yes", "420", "0644"),
		"no namespace":                 edit(y, "  namespace: default\n", ""),
		"status of a newer cluster":    y + "status: {future: 1}\n",
		"a namesake":                   edit(y, "apps/v1", "apps.kruise.io/v1alpha1") + "---\n" + y,
		"CRLF":                         edit(configMap+"---\n"+y, "\n", "\r\n"),
		"CR, after a comment":          edit("# comment\n"+y, "\n", "\r"),
		"CR, after a marker":           edit("--- # comment\n"+y, "\n", "\r"),
		"CR, after a directive":        edit("%YAML 1.1\n---\n"+y, "\n", "\r"),
		"NEL ends a comment":           "# comment\u0085" + y,
		"LS ends a comment":            "# comment\u2028" + y,
		"BOM":                          "\ufeff" + j,
		"joined, BOM before ---":       edit("\ufeff"+configMap+"\ufeff---\n"+y, "\n", "\r\n"),
		"joined, BOM after ---":        edit("\ufeff"+configMap+"---\n\ufeff"+y, "\n", "\r\n"),
		"joined JSON, each with a BOM": strings.Repeat("\ufeff"+j, 3),
		"UTF-16LE":                     must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(edit(y, "\n", "\r\n"))),
		"UTF-16BE":                     must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(j)),
	} {
		t.Run(name, func(t *testing.T) {
			got, err := manifest.Load(stdin(text), "default")
			if err != nil {
				t.Fatal(err)
			}
			if len(got.DaemonSets) != 1 {
				t.Fatalf("got %d DaemonSets, want 1", len(got.DaemonSets))
			}
			if diff := cmp.Diff(want, got.DaemonSets[0].Object); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRefusalsNamePlaceCauseAndFix(t *testing.T) {
	y, j := sample()
	inSpec := func(line string) string { return edit(y, "\nspec:\n", "\nspec:\n  "+line+"\n") }
	inPod := func(line string) string { return edit(y, "hostNetwork: true", line) }
	laughs := "a0: &a0 [" + strings.Repeat("x", 1000) + "]\n"
	for i := range 9 {
		laughs += fmt.Sprintf("a%d: &a%d [%s]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	bulk := item(configMap + "  bulk: " + strings.Repeat("x", 3<<20))

	for name, tc := range map[string]struct {
		text string
		line int
		want string
	}{
		"Helm value":               {edit(y, "pool: blue", "pool: {{ .Values.pool }}"), 17, "unrendered Helm template: \"pool: {{ .Values.pool }}\"; render it"},
		"Helm block":               {"{{- if .Values.on }}\n" + y + "{{- end }}\n", 1, "unrendered Helm template"},
		"Helm in quotes":           {edit(y, "example.com/agent:1", `"{{ .Values.image }}"`), 20, "image: an unrendered Helm template"},
		"removed API":              {configMap + "---\n" + edit(y, "apps/v1", "extensions/v1beta1"), 9, "removed in Kubernetes 1.16; use apps/v1"},
		"wrong API":                {edit(y, "apps/v1", "v1"), 1, "use apps/v1"},
		"misspelt kind":            {edit(y, "DaemonSet", "DeamonSet"), 2, `did you mean "DaemonSet"?`},
		"no kind":                  {edit(y, "kind:", "Kind:"), 1, "has no kind"},
		"no selector":              {edit(y, "  selector:\n    matchLabels:\n      app: agent\n", ""), 6, "spec.selector: missing or empty"},
		"selector mismatch":        {edit(y, "        app: agent", "        app: agnet"), 7, `"app=agent" does not match the template's labels "app=agnet"`},
		"misspelt field":           {edit(y, "nodeSelector", "nodeSelecter"), 16, `spec.template.spec.nodeSelecter: unknown field; did you mean "nodeSelector"?`},
		"misspelt in JSON":         {edit(j, "hostNetwork", "hostnetwork"), 30, `did you mean "hostNetwork"?`},
		"misspelt, long list":      {"apiVersion: v1\nkind: List\nitems:\n" + bulk + item(edit(y, "image:", "imag:")), 31, `containers[0].imag: unknown field; did you mean "image"?`},
		"too far out":              {inSpec("tolerations: []"), 7, "did you mean spec.template.spec.tolerations?"},
		"too far in":               {edit(y, "args: [Zürich]", "tolerations: []"), 21, "indent it less"},
		"bare yes":                 {edit(y, "blue", "yes"), 17, "must be a string, not true; put it in quotes"},
		"quoted number":            {inSpec(`minReadySeconds: "5"`), 7, "must be a whole number"},
		"bad quantity":             {edit(y, "args: [Zürich]", "resources: {limits: {memory: 1GB}}"), 21, `must be a quantity, not "1GB"`},
		"surge and default":        {inSpec("updateStrategy: {rollingUpdate: {maxSurge: 1}}"), 7, "set maxUnavailable: 0"},
		"no budget":                {inSpec("updateStrategy: {rollingUpdate: {maxUnavailable: 0%}}"), 7, "cannot be 0 while maxSurge is 0"},
		"toleration":               {inPod("tolerations: [{key: a, operator: exists}]"), 15, "use Equal or Exists"},
		"affinity":                 {inPod("affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In}]}]}}}"), 15, "matchExpressions[0].values"},
		"duplicate key":            {inPod("nodeSelector: {}"), 16, `duplicate key "nodeSelector", first on line 15`},
		"duplicate in JSON":        {edit(j, `"name": "main"`, `"name": "main", "name": "x"`), 27, `duplicate key "name"`},
		"duplicate, long list":     {"apiVersion: v1\nkind: List\nitems:\n" + bulk + item(inPod("nodeSelector: {}")), 28, `key "nodeSelector" already set`},
		"two long lists joined":    {strings.Repeat("apiVersion: v1\nitems:\n"+bulk+"kind: List\n", 2), 12, "put a line with ---"},
		"BOM in a document":        {configMap + "\ufeff# a\n---\n" + y, 8, `at or after "\ufeff# a"`},
		"Helm in JSON":             {edit(j, `"main"`, "{{ .Values.name }}"), 27, "unrendered Helm template"},
		"misspelt in a JSON list":  {j + "{\"items\": [\n" + edit(j, "hostNetwork", "hostnetwork", "  ", "\t") + `], "kind": "List"}`, 77, `did you mean "hostNetwork"?`},
		"no kind, after a comment": {"# Zürich\n" + edit(y, "kind:", "Kind:"), 2, "has no kind"},
		"item without kind":        {"apiVersion: v1\nkind: List\nitems:\n" + item(configMap) + item(edit(y, "kind:", "Kind:")), 11, "has no kind"},
		"joined without ---":       {y + y, 27, "put a line with ---"},
		"defined twice":            {y + "---\n" + edit(y, "blue", "red"), 31, "defined differently at stdin:1"},
		"tab":                      {edit(y, "        pool", "\tpool"), 17, "a tab in the indentation"},
		"tab after a value":        {edit(y, "  namespace", "\tnamespace"), 5, "a tab in the indentation"},
		"text after the end":       {" " + edit(y, "\n", "\n ") + "\nmore: 1\n", 27, "invalid YAML"},
		"merge conflict":           {inPod("hostPID: true\n<<<<<<< HEAD\n      hostIPC: true"), 16, `invalid YAML: could not find expected ':', at or after "<<<<<<< HEAD"`},
		"Markdown fence":           {"```yaml\n" + y + "```\n", 1, "invalid YAML"},
		"no-break space":           {edit(y, "apiVersion: ", "apiVersion:\u00a0"), 2, "invalid YAML"},
		"CR between documents":     {strings.ReplaceAll(y+"---\n"+y, "\n", "\r"), 1, "without LF or CRLF"},
		"padded kind":              {edit(y, "DaemonSet", `"DaemonSet "`), 2, `invalid kind "DaemonSet "`},
		"full-width kind":          {edit(y, "DaemonSet", "ＤａｅｍｏｎＳｅｔ"), 2, "write it in ASCII"},
		"comment in JSON":          {"{\n// note" + j[1:], 2, `at or after "// note"`},
		"Latin-1":                  {edit(y, "ü", "\xfc"), 1, "invalid leading UTF-8"},
		"unknown alias":            {edit(y, "blue", "*blue"), 1, "unknown anchor 'blue'"},
		"cut-off JSON":             {upTo(j, "hostNetwork"), 30, "cut off"},
		"cut-off flow list":        {upTo(y, "rich]"), 20, "cut off"},
		"cut-off manifest":         {upTo(y, "      containers"), 14, "containers: missing"},
		"cut-off List":             {"apiVersion: v1\nitems:\n" + item(y), 1, "cut off"},
		"cut-off long List":        {"apiVersion: v1\nitems:\n" + bulk + item(y), 1, "cut off"},
		"cut-off log":              {y + logs[:60], 27, "cut off in the container log"},
		"a table":                  {"NAME    DESIRED\nagent   3\n", 1, "expected a Kubernetes object"},
		"empty":                    {"# nothing\n", 0, "no objects at all"},
		"other kinds only":         {configMap, 0, "only ConfigMap (v1)"},
		"gzip":                     {"\x1f\x8b\x08\x00\x00", 0, "a compressed file or an archive; unpack it"},
		"escape sequence":          {inPod(`"\e[2J\u202e": 1`), 15, `\x1b[2J\u202e: unknown field`},
		"deep JSON":                {`{"a":` + strings.Repeat("[", 20000), 1, "exceeded max depth"},
		"deep YAML":                {"a: " + strings.Repeat("[", 20000), 1, "exceeded max depth"},
		"alias expansion":          {laughs, 6, "aliases expand past the limit"},
		"huge YAML object":         {"a: " + strings.Repeat("x", 17<<20), 1, "limit of 16 MiB"},
		"policy without name":      {"apiVersion: rollcall.dev/v1alpha1\nkind: DaemonSetPolicy\nspec: {}\n", 1, "metadata.name: missing"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := manifest.Load(stdin(tc.text), "default")
			refusal, ok := errors.AsType[*manifest.Error](err)
			if !ok {
				t.Fatalf("got %v, want a refusal", err)
			}
			if want := (manifest.Place{File: "stdin", Line: tc.line}); refusal.Place != want || !strings.Contains(refusal.Error(), tc.want) {
				t.Errorf("got %v\nwant %v: ...%s...", refusal, want, tc.want)
			}
		})
	}
}

func TestFolders(t *testing.T) {
	y, j := sample()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.yaml": y, "deep/er/b.JSON": edit(j, `"default"`, `"other"`), "deep/pod/logs.txt": "\t{", ".git/c.yaml": "\t{", "off.yml": "---\n# Source: chart/templates/off.yaml\n# Turned off.\n",
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	var got []manifest.Place
	for _, doc := range must(manifest.Load(manifest.Input{Paths: []string{dir}}, "default")).DaemonSets {
		got = append(got, doc.Place())
	}
	if diff := cmp.Diff([]manifest.Place{{File: filepath.Join(dir, "a.yaml"), Line: 1}, {File: filepath.Join(dir, "deep/er/b.JSON"), Line: 1}}, got); diff != "" {
		t.Error(diff)
	}
	if _, err := manifest.Load(manifest.Input{Paths: []string{filepath.Join(dir, "typo")}}, "default"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestEmptyInputBesideAnotherIsRefused(t *testing.T) {
	in := manifest.Input{Paths: []string{"testdata/agent.yaml", "-"}, Stdin: strings.NewReader("")}
	if _, err := manifest.Load(in, "default"); err == nil || !strings.HasPrefix(err.Error(), "stdin: no objects at all") {
		t.Errorf("got %v", err)
	}
}

func TestStrictChecksAPolicyAgainstAnyType(t *testing.T) {
	type policy struct {
		APIVersion string         `json:"apiVersion"`
		Kind       string         `json:"kind"`
		Metadata   map[string]any `json:"metadata"`
		Spec       struct {
			Count int `json:"count"`
		} `json:"spec"`
	}
	const text = "apiVersion: rollcall.dev/v1alpha1\nkind: DaemonSetPolicy\nmetadata: {name: agent}\nspec:\n  count: 3\n"
	doc := must(manifest.Load(stdin(text), "given")).Policies[0]
	if got := must(manifest.Strict[policy](doc)); got.Spec.Count != 3 || got.Metadata["namespace"] != "given" || !doc.NamespaceAssumed {
		t.Errorf("got %+v, assumed %v", got, doc.NamespaceAssumed)
	}
	_, err := manifest.Strict[policy](must(manifest.Load(stdin(edit(text, "count", "cont")), "given")).Policies[0])
	if want := `stdin:5: DaemonSetPolicy agent: spec.cont: unknown field; did you mean "count"?`; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestLongListIsReadInOrderUpToTheFirstFault(t *testing.T) {
	var body bytes.Buffer
	for i := range 900 {
		fmt.Fprintf(&body, "\n  {\n   \"kind\": \"K%d\", \"apiVersion\": \"v1\", \"a\": [{\"b\": 1}, {\"pad\": %q}]\n  },", i, strings.Repeat("x", 3000))
	}
	list := "{\"apiVersion\": \"v1\",\n\"items\": [" + strings.TrimSuffix(body.String(), ",") + "\n],\n\"kind\": \"List\"}\n"
	for name, tc := range map[string]struct {
		text    string
		objects int
		fault   string
	}{
		"whole":        {list, 900, "<nil>"},
		"as YAML":      {string(must(yaml.JSONToYAML([]byte(list)))), 900, "<nil>"},
		"two lists":    {list + logs + list, 1800, "<nil>"},
		"a long item":  {edit(list, `"K300",`, `"K300", "c": "`+strings.Repeat("x", 3<<20)+`",`), 900, "<nil>"},
		"cut off":      {upTo(list, `"K450"`), 450, "stdin:1354: the file is cut off"},
		"broken":       {edit(list, `"K700",`, `"K700"`), 700, "stdin:2104: invalid JSON"},
		"two faults":   {edit(list, `"K7",`, `"Bad",`, `"K9",`, `"K9"`), 7, "stdin:24: bad"},
		"no list kind": {edit(list, `"kind": "List"`, `"a": 1`), 900, "stdin:1: the list has no kind"},
	} {
		t.Run(name, func(t *testing.T) {
			objects := 0
			err := manifest.WalkParallel(stdin(tc.text), []string{"Pod"}, func(o *manifest.Object) (string, error) {
				if o.Kind == "Bad" {
					return "", &manifest.Error{Place: o.Place(), Cause: "bad"}
				}
				return o.Kind, nil
			}, func(kind string) {
				if want := fmt.Sprint("K", objects%900); kind != want {
					t.Errorf("got %s, want %s", kind, want)
				}
				objects++
			})
			if objects != tc.objects || !strings.HasPrefix(fmt.Sprint(err), tc.fault) {
				t.Errorf("got %d objects and %v, want %d and %s", objects, err, tc.objects, tc.fault)
			}
		})
	}
}

func TestJSONListIsStreamed(t *testing.T) {
	errRead := errors.New("disk on fire")
	items := strings.Repeat(`{"apiVersion": "v1", "kind": "Pod"},`, 100)
	objects := 0
	in := manifest.Input{Paths: []string{"-"}, Stdin: io.MultiReader(strings.NewReader(`{"items": [`+items), iotest.ErrReader(errRead))}
	err := manifest.Walk(in, func(*manifest.Object) error { objects++; return nil })
	if objects != 100 || !errors.Is(err, errRead) || err.Error() != "stdin: cannot read: disk on fire" {
		t.Errorf("got %d objects and %v", objects, err)
	}
}
