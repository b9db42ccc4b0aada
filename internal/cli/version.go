package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"rollcall.dev/rollcall/internal/buildinfo"
)

// addVersion adds the version command, and the --version flag that prints the same.
func (a *app) addVersion(root *cobra.Command) {
	info := buildinfo.Read()
	// No SetVersionTemplate: a template could call any method, so the linker would have to keep them all.
	root.Version = fmt.Sprintf("%s\n  Commit    %s\n  Date      %s\n  Go        %s\n  Platform  %s",
		info.Version, cmp.Or(info.Commit, "not recorded"), cmp.Or(info.Date, "not recorded"), info.GoVersion, info.Platform)
	// Left to itself cobra also takes -v, which kubectl's users know as the log level.
	root.Flags().Bool("version", false, "Print the version")

	var f format
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print this program's version and build, without contacting a cluster",
		Long: `Print the version, the commit and its date, the Go release and the platform. No
cluster is contacted.

Exit codes:
  0  The version was printed.
  2  The command line is wrong.`,
		Example: `  rollcall version
  rollcall version -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			if f.structured() {
				return a.printData(f, info)
			}
			_, err := fmt.Fprintf(a.Out, "%s version %s\n", root.DisplayName(), root.Version)
			return err
		},
	}
	f.addFlag(cmd)
	root.AddCommand(cmd)
}
