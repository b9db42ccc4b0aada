package text

import (
	"regexp"
	"strconv"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord quotes text, if a POSIX shell would otherwise split it or act on it.
func ShellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// CommandLine writes a command that is safe to paste, whatever the names in it.
func CommandLine(program string, args ...string) string {
	words := []string{program}
	for _, arg := range args {
		words = append(words, ShellWord(arg))
	}
	return strings.Join(words, " ")
}

// Inline sets a command off within a message. Only commands that run as written are set off so.
func Inline(command string) string { return "`" + command + "`" }

// DaemonSet writes the commands that are about one DaemonSet.
type DaemonSet struct{ Namespace, Name string }

// Rollcall writes a command such as "rollcall promote -n ops ds/agent --full".
func (ds DaemonSet) Rollcall(verb string, flags ...string) string {
	return ds.command("rollcall "+verb, flags)
}

// Hint is Rollcall for a command within a message.
func (ds DaemonSet) Hint(verb string, flags ...string) string {
	return Inline(ds.Rollcall(verb, flags...))
}

// Kubectl writes a command such as "kubectl rollout undo -n ops ds/agent".
func (ds DaemonSet) Kubectl(verb string, flags ...string) string {
	return ds.command("kubectl "+verb, flags)
}

// Undo writes the command that puts an earlier template back. A plain undo goes back by one, which may be another bad one.
func (ds DaemonSet) Undo(revision int64) string {
	return ds.Kubectl("rollout undo", "--to-revision="+strconv.FormatInt(revision, 10))
}

func (ds DaemonSet) command(start string, flags []string) string {
	return CommandLine(start, append([]string{"-n", ds.Namespace, "ds/" + ds.Name}, flags...)...)
}
