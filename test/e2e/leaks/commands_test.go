package leaks_test

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"rollcall.dev/rollcall/test/harness"
)

func TestCommands(t *testing.T) {
	sandbox.Stock(t)
	r := newRig(t, 2)
	next := r.file(r.manifest("v2"))
	r.hides("plan -f "+next, "agent:v1 -> agent:v2", "env[DB_PASSWORD].value: (hidden) -> (hidden, new)", "--key=", "annotations.token")
	r.hides("plan -o json -f "+next, `"hidden": true`)

	r.UpdateDaemonSet(agent, release("v2"))
	harness.Eventually(t, "both pods to be outdated", func() error {
		return harness.Contains(r.Kubectl("get", "ds/"+agent, "-o=jsonpath={.status.observedGeneration}"), "2")
	})
	dump := r.file(sandbox.Kubectl(t, "get", "nodes,ds,pods,controllerrevisions,events", "-A", "-o=json"))
	for _, command := range []string{
		"status -o json", "explain --outdated", "explain -o yaml", "explain --outdated -o wide --from " + dump,
		"roll ds/agent --dry-run", "plan --from " + dump + " -f " + r.file(r.manifest("v3")),
	} {
		r.hides(command, "DB_PASSWORD")
	}
	for _, page := range r.dashboard() {
		r.clean("the dashboard", page, "DB_PASSWORD", hidden)
	}
	r.clean("restart", r.run("restart ds/agent --yes --node "+r.Nodes[0]), "DB_PASSWORD", hidden, "is available")

	r.object("v4", "daemonsets", "Deny")
	r.object("v5", "daemonsets", "Warn")
	r.object("v6", "pods", "Deny")
	for _, tag := range []string{"v4", "v5", "v6"} {
		r.hides("plan -f "+r.file(r.manifest(tag)), objection+" (hidden) --key=(hidden) (hidden) (hidden)")
	}
	r.UpdateDaemonSet(agent, release("v6"))
	r.AddNode()
	// The stock controller's own event has the password.
	r.awaitEvents(objection + " " + password)
	r.hides("explain ds/agent", objection)
	r.hides("status ds/agent -o json", objection)
	r.clean("a refused restart", r.run("restart ds/agent --yes --node "+r.Nodes[1]), objection)

	for _, page := range r.dashboard("--show-values") {
		harness.Must(t, harness.Contains(page, password))
	}
}

func TestFaultyManifests(t *testing.T) {
	r := &rig{sandbox.Scope(t, 0), t}
	const env, note = password + "Envv1", "token: " + password + "Notev1"
	for _, c := range []struct{ from, to, want string }{
		{env, "@" + env, "invalid YAML"},
		{env, env + "{{ .Values.suffix }}", "unrendered Helm template"},
		{"env:\n", "env:\n        - A=" + env + "\n", "must be a mapping, not a string"},
		// The API server quotes this annotation when it refuses it.
		{note, "controller.kubernetes.io/pod-deletion-cost: " + env, "the API server refuses it"},
	} {
		r.clean("the refusal of "+c.to, r.run("plan -f "+r.file(strings.Replace(r.manifest("v1"), c.from, c.to, 1))), c.want)
	}
}

// dashboard returns the data behind the DaemonSet's page, and behind the panel of an outdated node.
func (r *rig) dashboard(args ...string) []string {
	r.t.Helper()
	address := harness.FreeAddress(r.t)
	server := sandbox.Spawn(r.t, "dashboard", sandbox.RollcallCommand(r.t, append([]string{"dashboard", "--listen=" + address, "--namespace=" + r.Namespace}, args...)...))
	harness.WaitLog(r.t, server, "http://"+address)
	query := "?ds=" + r.Namespace + "/" + agent + "&node=" + r.Nodes[1]
	panel, err := harness.Fetch("http://" + address + "/-/node" + query)
	harness.Must(r.t, err)
	response, err := http.Get("http://" + address + "/-/feed" + query)
	harness.Must(r.t, err)
	defer response.Body.Close()
	for feed := bufio.NewReader(response.Body); ; {
		line, err := feed.ReadString('\n')
		harness.Must(r.t, err)
		if strings.HasPrefix(line, "data:") {
			return []string{line, panel}
		}
	}
}
