// Package cli is rollcall's command line. A command checks its flags, calls the package that does its work, prints the
// result and chooses the exit code.
package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/text"
)

// The exit codes of every command.
const (
	exitOK = iota
	// exitNo is a clear answer that is not the one hoped for: halted, timed out, over a limit.
	exitNo
	exitNoAnswer
)

// refusal is an error that gives the exit code exitNo. Its message is empty if the output already says why.
type refusal struct{ message string }

func (r refusal) Error() string { return r.message }

// app is what all commands share.
type app struct {
	genericiooptions.IOStreams

	connection *connection
	// values is set by --show-values.
	values redact.Mode
	// cleansUp is set once the command has something to undo or store when it is interrupted. It is then waited for.
	cleansUp atomic.Bool
	// dumps are the files of --from, if they can be read again. plugin is set when kubectl runs the program.
	dumps  []string
	plugin bool
}

// Main runs the command line args, which start with the program's name, and returns the exit code.
func Main(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	a := &app{IOStreams: streams, connection: newConnection()}
	program, args := filepath.Base(args[0]), args[1:]
	a.plugin = strings.HasPrefix(program, "kubectl-")
	// kubectl runs a plugin under this name to complete its arguments.
	if strings.HasPrefix(program, "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := a.rootCommand()
	root.SetArgs(args)
	return a.supervise(ctx, func() int {
		err := root.ExecuteContext(ctx)
		if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			err = errInterrupted
		}
		return a.conclude(err)
	}, func() int {
		// The command is still running, so nothing that it uses may be read.
		_, _ = fmt.Fprintln(streams.ErrOut, "error:", errInterrupted)
		return exitNoAnswer
	})
}

// conclude prints a command's error, if any, and returns its exit code.
func (a *app) conclude(err error) int {
	if err == nil {
		return exitOK
	}
	for _, fault := range faults(a.connection.describeError(err)) {
		if message := fault.Error(); message != "" {
			_, _ = fmt.Fprintln(a.ErrOut, "error:", text.Safe(a.suggested().Message(message)))
		}
	}
	if errors.As(err, &refusal{}) {
		return exitNo
	}
	return exitNoAnswer
}

// faults splits the faults found in a user's files, so that each gets a line. Any other error stays whole.
func faults(err error) []error {
	var joined interface{ Unwrap() []error }
	if _, inFile := errors.AsType[*manifest.Error](err); inFile && errors.As(err, &joined) {
		return joined.Unwrap()
	}
	return []error{err}
}

// addGroup adds commands that the help lists under one title.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "rollcall",
		Short: "Run, explain and safely roll out Kubernetes DaemonSets",
		Long: `rollcall keeps a bad DaemonSet release from taking the fleet down, and says why
each node is as it is.

It finds the cluster as kubectl does. A DaemonSet is named as NAME, ds/NAME or
daemonset/NAME. Answers go to stdout, and progress and warnings to stderr.
NO_COLOR turns colour off, and COLUMNS sets the width of piped output.

Exit codes:
  0  The command did its job, or all is well.
  1  The answer is no: something has failed, timed out or passed a limit.
  2  There is no answer, as with a wrong flag or a cluster out of reach.`,
		Example: `  rollcall status -A                     # how every DaemonSet stands
  rollcall explain ds/agent              # why each node is as it is
  rollcall plan -f agent.yaml            # what applying a file would do
  rollcall rollback ds/agent             # take the last release back
  rollcall history -A --since 7d         # what was released this week`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if a.plugin {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl rollcall"}
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	a.connection.addFlags(root.PersistentFlags())
	a.completeConnection(root)
	addGroup(root, "Look at any cluster, with nothing installed:", a.statusCommand(), a.explainCommand(), a.planCommand(), a.dashboardCommand())
	addGroup(root, "Steer a rollout:", a.steerCommands()...)
	addGroup(root, "Find out what happened:", a.historyCommand(), a.deletionsCommand(), a.whyCommand())
	addGroup(root, "Replace pods from this terminal:", a.rollCommand(), a.restartCommand())
	addGroup(root, "Run rollcall itself:", a.controllerCommand(), a.doctorCommand(), a.heldCommand(), a.cleanupCommand())
	a.addVersion(root)
	return root
}
