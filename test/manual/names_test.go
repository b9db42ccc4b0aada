package manual_test

import (
	"errors"
	"io/fs"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/internal/cli"
)

// ofOtherTools are the flags and fields of Helm, Flux, Argo CD, kubeadm and Kubernetes that the guides name.
const ofOtherTools = `--set --reuse-values --force-conflicts --force-replace --atomic --controllers --use-service-account-credentials
	controllerManager extraArgs controller sync timeout seconds upgrade crds updateStrategy maxSurge emptyDir`

var (
	flagName = regexp.MustCompile(`^--[a-z][-a-z]*`)
	// fieldName is a word in camel case, or words with dots between them, and perhaps a value.
	fieldName = regexp.MustCompile(`^([a-z]+(?:[A-Z.][a-zA-Z]*)+)(?:$|: |=)`)
	schemaKey = regexp.MustCompile(`(?m)(?:^ *|[{,] *)"?(\w+)"?:`)
	notAField = regexp.MustCompile(`\.(yaml|inherited)$`)
)

// knownNames returns rollcall's flags, and the keys of its CRDs and of the chart's values.
func knownNames(t *testing.T) sets.Set[string] {
	t.Helper()
	names := sets.New(strings.Fields(ofOtherTools)...)
	var addFlags func(*cobra.Command)
	addFlags = func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { names.Insert("--" + flag.Name) })
		for _, sub := range cmd.Commands() {
			addFlags(sub)
		}
	}
	addFlags(cli.Tree())
	schemas, err := fs.Glob(checkout, "deploy/chart/crds/*.yaml")
	for _, path := range append(schemas, "deploy/chart/values.schema.json") {
		text, errRead := fs.ReadFile(checkout, path)
		if err := errors.Join(err, errRead); err != nil {
			t.Fatal(err)
		}
		for _, match := range schemaKey.FindAllSubmatch(text, -1) {
			names.Insert(string(match[1]))
		}
	}
	return names
}

func isGuide(page string) bool {
	return !strings.HasPrefix(page, "docs/reference/") && page != "docs/architecture.md"
}

// checkNames looks up each flag and field that a guide names in its text.
func checkNames(t *testing.T, files fs.FS) *findings {
	t.Helper()
	f, known := &findings{}, knownNames(t)
	for _, p := range readManual(t, files) {
		if !isGuide(p.path) {
			continue
		}
		for _, span := range p.spans {
			names := flagName.FindAllString(span.text, 1)
			if field := fieldName.FindStringSubmatch(span.text); field != nil && !notAField.MatchString(field[1]) {
				names = strings.Split(field[1], ".")
			}
			for _, name := range names {
				var err error
				if !known.Has(name) {
					err = errors.New("no flag, field or value has that name")
				}
				f.judge(span, name, err)
			}
		}
	}
	return f
}

func TestFlagsAndFieldsExist(t *testing.T) {
	checkNames(t, checkout).wantNone(t)
}

func TestWrongNamesAreFound(t *testing.T) {
	checkNames(t, fstest.MapFS{
		"README.md": {Data: []byte("`--reasons x`, `--reason x`, `spec.rollout.onFail: Halt`, `defaultPolicy.enabled=true`, `newNode`, `agent.yaml`\n")},
		"docs/a.md": {},
	}).want(t, "--reasons", "onFail", "newNode")
}

func TestTheManualStaysShort(t *testing.T) {
	const limit = 14000
	words := 0
	for name := range readManual(t, checkout) {
		text, err := fs.ReadFile(checkout, name)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasPrefix(name, "docs/reference/") {
			words += len(strings.Fields(string(text)))
		}
	}
	if t.Logf("%d words outside the reference", words); words >= limit {
		t.Errorf("the limit is %d", limit)
	}
}
