package text

import (
	"regexp"
	"slices"
	"strings"
)

// Connection is how the user reached what a report is about. Messages are written without it, also by the controller,
// and it is added to their commands when they are shown. The zero value adds nothing.
type Connection struct {
	// Flags select the cluster, for rollcall and kubectl alike. Each is quoted for a shell, and none holds a credential.
	Flags []string
	// Dumps are the values of --from, if they can be read again.
	Dumps []string
	// Plugin is set when rollcall was run through kubectl, and so may not be on the PATH under its own name.
	Plugin bool
}

// dumpReaders are the commands that take --from.
var dumpReaders = []string{"status", "explain", "deletions", "why", "plan", "dashboard"}

// Command returns a command that runs against the same cluster or dump. Of a pipeline it completes the last part.
func (c Connection) Command(command string) string {
	if before, last, piped := strings.Cut(command, " | kubectl "); piped {
		return before + " | " + c.Command("kubectl "+last)
	}
	program, rest, _ := strings.Cut(command, " ")
	verb, _, _ := strings.Cut(rest, " ")
	if program != "rollcall" && program != "kubectl" {
		return command
	}
	words := []string{command}
	if program == "rollcall" && c.Plugin {
		words = []string{"kubectl", command}
	}
	if program == "rollcall" && len(c.Dumps) > 0 && slices.Contains(dumpReaders, verb) {
		for _, dump := range c.Dumps {
			words = append(words, "--from="+ShellWord(dump))
		}
		return strings.Join(words, " ")
	}
	return strings.Join(append(words, c.Flags...), " ")
}

var inlineCommand = regexp.MustCompile("`(?:rollcall|kubectl|helm|echo) [^`]+`")

// Message completes each command that Inline has set off in a message.
func (c Connection) Message(message string) string {
	if !strings.Contains(message, "`") {
		return message
	}
	return inlineCommand.ReplaceAllStringFunc(message, func(inline string) string { return Inline(c.Command(strings.Trim(inline, "`"))) })
}

// InlineCommands returns the commands that Inline has set off in a message.
func InlineCommands(message string) (commands []string) {
	for _, inline := range inlineCommand.FindAllString(message, -1) {
		commands = append(commands, strings.Trim(inline, "`"))
	}
	return commands
}

// Words splits a message at each space, except within the commands that Inline has set off.
func Words(message string) (words []string) {
	commands, start := inlineCommand.FindAllStringIndex(message, -1), 0
	for i := range len(message) {
		if message[i] == ' ' && !slices.ContainsFunc(commands, func(at []int) bool { return at[0] < i && i < at[1] }) {
			words, start = append(words, message[start:i]), i+1
		}
	}
	return append(words, message[start:])
}
