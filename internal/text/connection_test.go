package text_test

import (
	"testing"

	"rollcall.dev/rollcall/internal/text"
)

func TestCommandsAreCompletedWithTheConnection(t *testing.T) {
	ds := text.DaemonSet{Namespace: "ops", Name: "agent"}
	live := text.Connection{Flags: []string{"--context=prod"}}
	dumped := text.Connection{Dumps: []string{"my dump.json", "more"}}
	plugin := text.Connection{Flags: live.Flags, Plugin: true}
	for _, c := range []struct {
		connection    text.Connection
		command, want string
	}{
		{text.Connection{}, ds.Rollcall("promote", "--full"), "rollcall promote -n ops ds/agent --full"},
		{live, ds.Rollcall("retry"), "rollcall retry -n ops ds/agent --context=prod"},
		{live, ds.Undo(3), "kubectl rollout undo -n ops ds/agent --to-revision=3 --context=prod"},
		{live, "helm show crds x | kubectl apply -f -", "helm show crds x | kubectl apply -f - --context=prod"},
		{live, "helm upgrade", "helm upgrade"},
		{plugin, ds.Rollcall("abort"), "kubectl rollcall abort -n ops ds/agent --context=prod"},
		{plugin, ds.Kubectl("rollout undo"), "kubectl rollout undo -n ops ds/agent --context=prod"},
		{dumped, ds.Rollcall("explain"), "rollcall explain -n ops ds/agent --from='my dump.json' --from=more"},
		{dumped, ds.Rollcall("abort"), "rollcall abort -n ops ds/agent"},
	} {
		if got := c.connection.Command(c.command); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
		message := func(command string) string {
			return "run " + text.Inline(command) + " for `ls`, or " + text.Inline(command)
		}
		if got := c.connection.Message(message(c.command)); got != message(c.want) {
			t.Errorf("got %q, want %q", got, message(c.want))
		}
	}
	if got := live.Command(""); got != "" {
		t.Errorf("no command became %q", got)
	}
}
