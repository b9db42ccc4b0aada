package cli

import "github.com/spf13/cobra"

// Tree returns the commands as a user's shell sees them, for describing them and for parsing command lines. To run
// one, call Main.
func Tree() *cobra.Command {
	root := (&app{connection: newConnection()}).rootCommand()
	// Left to itself, cobra adds these only when it executes.
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	return root
}
