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
	formatWide format = "wide"
	formatJSON format = "json"
	formatYAML format = "yaml"
)

// addFlag adds -o to a command whose text has a wide form.
func (f *format) addFlag(cmd *cobra.Command) { f.addFlagWith(cmd, formatWide, formatJSON, formatYAML) }

// addDataFlag adds -o to a command whose text leaves nothing out.
func (f *format) addDataFlag(cmd *cobra.Command) { f.addFlagWith(cmd, formatJSON, formatYAML) }

func (f *format) addFlagWith(cmd *cobra.Command, formats ...format) {
	flag := &formatFlag{format: f}
	for _, offered := range formats {
		flag.offered = append(flag.offered, string(offered))
	}
	cmd.Flags().VarP(flag, "output", "o", "Output format: "+flag.list("or"))
	completeFlag(cmd, "output", cobra.FixedCompletions(flag.offered, cobra.ShellCompDirectiveNoFileComp))
}

// formatFlag sets a format to one of those that a command offers.
type formatFlag struct {
	*format

	offered []string
}

func (f *formatFlag) Set(value string) error {
	if !slices.Contains(f.offered, value) {
		return errors.New("the formats are " + f.list("and"))
	}
	*f.format = format(value)
	return nil
}

func (f *formatFlag) list(conjunction string) string {
	last := len(f.offered) - 1
	return strings.Join(f.offered[:last], ", ") + " " + conjunction + " " + f.offered[last]
}

func (f *format) String() string { return string(*f) }

func (*format) Type() string { return "format" }

// structured reports whether the output is for programs.
func (f *format) structured() bool { return *f == formatJSON || *f == formatYAML }

// page returns an empty page for stdout.
func (a *app) page() *terminal.Page { return terminal.Detect(a.Out).Page() }

// note prints a paragraph on stderr, after a label such as "warning: ".
func (a *app) note(label terminal.Span, text string) {
	page := terminal.Detect(a.ErrOut).Page()
	if page.Interactive {
		page.Hang(label, terminal.Plain.Text(text))
	} else {
		page.Line(label, terminal.Plain.Text(text))
	}
	_ = page.Print(a.ErrOut) // A failure to write to stderr cannot be reported.
}

func (a *app) say(text string) { a.note(terminal.Plain.Text(""), text) }

func (a *app) warn(text string) { a.note(terminal.Warn.Text("warning: "), text) }

// printItems prints {"items": [...]} in a structured format, with "unseen" if there are gaps.
func printItems[T any](a *app, f format, items []T, unseen snapshot.Unseen) error {
	return printData(a, f, struct {
		Items  []T             `json:"items"`
		Unseen snapshot.Unseen `json:"unseen,omitempty"`
	}{append([]T{}, items...), unseen})
}

// printData prints value in a structured format.
func printData[T any](a *app, f format, value T) error {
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
