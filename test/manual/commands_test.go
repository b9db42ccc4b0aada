package manual_test

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"rollcall.dev/rollcall/internal/cli"
	"rollcall.dev/rollcall/internal/text"
	"rollcall.dev/rollcall/test/harness"
)

var (
	prompted   = regexp.MustCompile(`(?m)^\$ (.*)$`)
	invocation = regexp.MustCompile(`^(kubectl )?rollcall `)
)

// checkCommands parses each use of rollcall in an sh block, after the prompt of a console block, or in a code span.
func checkCommands(t *testing.T, files fs.FS) *findings {
	t.Helper()
	f := &findings{}
	for _, p := range readManual(t, files) {
		for _, span := range p.spans {
			if invocation.MatchString(span.text) {
				f.judgeScript(span, span.text)
			}
		}
		for _, block := range p.blocks {
			switch block.language {
			case "sh":
				f.judgeScript(block, block.text)
			case "console":
				for _, line := range prompted.FindAllStringSubmatch(block.text, -1) {
					f.judgeScript(block, line[1])
				}
			case "":
				f.judge(block, "a fenced block", errors.New("it names no language, so no check would read it"))
			}
		}
	}
	return f
}

func (f *findings) judgeScript(e excerpt, script string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		f.judge(e, script, err)
		return
	}
	// Every variable is set, so that a flag keeps its value.
	shell := &expand.Config{Env: expand.FuncEnviron(strings.ToLower)}
	syntax.Walk(file, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			return true
		}
		words := call.Args
		if len(words) > 0 && words[0].Lit() == "kubectl" {
			words = words[1:]
		}
		if len(words) == 0 || path.Base(words[0].Lit()) != "rollcall" {
			return true
		}
		args := make([]string, len(words)-1)
		var errs []error
		for i, word := range words[1:] {
			args[i], err = expand.Literal(shell, word)
			errs = append(errs, err)
		}
		f.judge(e, "rollcall "+strings.Join(args, " "), cmp.Or(errors.Join(errs...), parse(args)))
		return true
	})
}

// parse does what cobra does before it runs a command.
func parse(args []string) error {
	cmd, rest, err := cli.Tree().Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	return cmp.Or(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateFlagGroups())
}

func TestCommandLinesParse(t *testing.T) {
	checkCommands(t, checkout).wantNone(t)
}

func TestTheLastReleasesManualStillHolds(t *testing.T) {
	released := os.DirFS(harness.LastRelease(t))
	checkCommands(t, released).wantNone(t)
	checkManifests(t, released).wantNone(t)
}

func TestWrongCommandLinesAreFound(t *testing.T) {
	checkCommands(t, fstest.MapFS{
		"README.md": {Data: []byte("Run `rollcall stats`, `rollcall status -A` or `kubectl rollcall promote\n--full --removals`.\n")},
		"docs/a.md": {Data: []byte("```sh\nhelm install rollcall --set a=b | bin/rollcall plan -f - \\\n  --max-removal 0 > out\n" +
			"rollcall status -n \"$NAMESPACE\" --timeout soon # rollcall nothing\n```\n" +
			"```console\n$ rollcall doctor now\nrollcall prints this\n```\n```\nrollcall hidden\n```\n")},
	}).want(t, `unknown command "stats"`, "[full removals]", "unknown flag: --max-removal", `"soon"`, `unknown command "now"`, "names no language")
}

// The expected outputs of the commands, and the planner's transcripts, hold nearly every message that suggests a command.
func TestSuggestedCommandsAreWhole(t *testing.T) {
	// These need no DaemonSet.
	general := regexp.MustCompile(`^rollcall (doctor|held|explain -A|deletions (-A|-n))`)
	f, found := &findings{}, 0
	for _, dir := range []string{"internal/cli/testdata", "internal/plan/testdata"} {
		err := fs.WalkDir(checkout, dir, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := fs.ReadFile(checkout, name)
			for _, command := range text.InlineCommands(string(data)) {
				found++
				f.judgeScript(excerpt{}, command)
				if invocation.MatchString(command) && !general.MatchString(command) && (!strings.Contains(command, " -n ") || !strings.Contains(command, " ds/")) {
					t.Errorf("%s: %q names no namespace or no DaemonSet", name, command)
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if f.wantNone(t); found == 0 {
		t.Error("found no command")
	}
}
