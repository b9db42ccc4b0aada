package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/terminal"
)

// format is the value of -o. The zero value is text for people.
type format string

const (
	formatWide = "wide"
	formatJSON = "json"
	formatYAML = "yaml"
	// formatMarkdown is for a comment on a pull request.
	formatMarkdown = "markdown"
)

// addFlag adds -o with the structured formats, after any others that the command offers.
func (f *format) addFlag(cmd *cobra.Command, others ...string) {
	flag := formatFlag{f, append(others, formatJSON, formatYAML)}
	cmd.Flags().VarP(flag, "output", "o", "Output format: "+flag.list("or"))
	completeFlag(cmd, "output", cobra.FixedCompletions(flag.offered, cobra.ShellCompDirectiveNoFileComp))
}

// formatFlag sets a format to one of those that a command offers.
type formatFlag struct {
	value   *format
	offered []string
}

func (f formatFlag) Set(value string) error {
	if !slices.Contains(f.offered, value) {
		return errors.New("the formats are " + f.list("and"))
	}
	*f.value = format(value)
	return nil
}

func (f formatFlag) String() string { return string(*f.value) }

func (formatFlag) Type() string { return "format" }

func (f formatFlag) list(conjunction string) string {
	last := len(f.offered) - 1
	return strings.Join(f.offered[:last], ", ") + " " + conjunction + " " + f.offered[last]
}

// structured reports whether the output is for programs.
func (f *format) structured() bool { return *f == formatJSON || *f == formatYAML }

// printPage prints on stdout the page that layOut fills.
func (a *app) printPage(layOut func(*terminal.Page)) error {
	page := terminal.Detect(a.Out).Page()
	layOut(page)
	return page.Print(a.Out)
}

// addValuesFlag adds --show-values to a command that shows how templates differ.
func (a *app) addValuesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar((*bool)(&a.values), "show-values", false, "Show the values of a template's env, args, command, HTTP headers and annotations, which may be secret")
}

// note prints a paragraph on stderr, after a label such as "warning: ".
func (a *app) note(label terminal.Span, text string) {
	page := terminal.Detect(a.ErrOut).Page()
	page.Message(label, terminal.Plain.Text(a.suggested().Message(text)))
	_ = page.Print(a.ErrOut) // A failure to write to stderr cannot be reported.
}

func (a *app) say(text string) { a.note(terminal.Plain.Text(""), text) }

func (a *app) warn(text string) { a.note(terminal.Warn.Text("warning: "), text) }

// itemList is the structured output of the commands that report on DaemonSets.
type itemList[T any] struct {
	Items  []T             `json:"items"`
	Unseen snapshot.Unseen `json:"unseen,omitempty"`
}

func newItemList[T any](items []T, unseen snapshot.Unseen) itemList[T] {
	return itemList[T]{append([]T{}, items...), unseen}
}

// printAnswer prints value if the format is structured, and otherwise the page that layOut fills.
func (a *app) printAnswer(f format, value any, layOut func(*terminal.Page)) error {
	if !f.structured() {
		return a.printPage(layOut)
	}
	return a.printData(f, value)
}

// printData prints value in a structured format.
func (a *app) printData(f format, value any) error {
	encode := terminal.JSON
	if f == formatYAML {
		encode = terminal.YAML
	}
	data, err := encode(value)
	if err == nil {
		_, err = a.Out.Write(data)
	}
	return err
}
