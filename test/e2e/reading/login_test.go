package reading_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"rollcall.dev/rollcall/test/harness"
)

// withPlugin returns a kubeconfig whose token comes from a plugin that first runs a script, and the plugin's path.
func withPlugin(t *testing.T, script string) (kubeconfig, plugin string) {
	t.Helper()
	const version = "client.authentication.k8s.io/v1"
	config, err := clientcmd.LoadFromFile(sandbox.Kubeconfig)
	harness.Must(t, err)
	dir := t.TempDir()
	kubeconfig, plugin = filepath.Join(dir, "kubeconfig"), filepath.Join(dir, "login")
	user := config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo]
	answer := fmt.Sprintf(`{"apiVersion": %q, "kind": "ExecCredential", "status": {"token": %q}}`, version, user.Token)
	harness.Must(t, os.WriteFile(plugin, fmt.Appendf(nil, "#!/bin/sh\n%s\necho '%s'\n", script, answer), 0o700))
	*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{APIVersion: version, Command: plugin, InteractiveMode: clientcmdapi.NeverExecInteractiveMode}}
	harness.Must(t, clientcmd.WriteToFile(*config, kubeconfig))
	return kubeconfig, plugin
}

const announce = "echo logging in >&2"

func TestALoginMayOutlastTheTimeoutOfARequest(t *testing.T) {
	t.Parallel()
	kubeconfig, _ := withPlugin(t, announce+"; sleep 4")
	got := sandbox.Rollcall(t, "status", "--kubeconfig", kubeconfig, "--request-timeout=3s", "-n", "kube-public")
	if got.ExitCode != 0 || strings.Count(got.Stderr, "logging in") != 1 {
		t.Errorf("want one login and an answer, got %+v", got)
	}
}

func TestTheKubercDecidesWhichPluginsRun(t *testing.T) {
	t.Parallel()
	kubeconfig, plugin := withPlugin(t, announce)
	const head = "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n"
	allow := func(field, command string) string {
		return head + "credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{" + field + ": " + command + "}]"
	}
	for name, c := range map[string]struct {
		kuberc, env string
		runs        bool
	}{
		"no policy":          {head, "", true},
		"DenyAll":            {head + "credentialPluginPolicy: DenyAll", "", false},
		"turned off":         {head + "credentialPluginPolicy: DenyAll", "KUBERC=off", true},
		"the gate is off":    {head + "credentialPluginPolicy: DenyAll", "KUBECTL_KUBERC=false", true},
		"listed":             {allow("command", plugin), "", true},
		"listed the old way": {allow("name", plugin), "", true},
		"not listed":         {allow("command", "/bin/true"), "", false},
		"a misspelt policy":  {head + "credentialPluginPolicy: Deny", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			harness.Must(t, os.Mkdir(filepath.Join(home, ".kube"), 0o700))
			harness.Must(t, os.WriteFile(filepath.Join(home, ".kube", "kuberc"), []byte(c.kuberc), 0o600))
			rollcall, kubectl := sandbox.RollcallCommand(t, "status", "-n", "kube-public"), sandbox.KubectlCommand(t, "get", "--raw", "/version")
			env := slices.Concat(rollcall.Env, []string{"HOME=" + home, "KUBECONFIG=" + kubeconfig, "KUBERC=", c.env})
			rollcall.Env, kubectl.Env = env, env
			for _, got := range []harness.Result{harness.Run(t, rollcall), harness.Run(t, kubectl)} {
				if strings.Contains(got.Stderr, "logging in") != c.runs || (got.ExitCode == 0) != c.runs {
					t.Errorf("want the plugin to run: %t; got %+v", c.runs, got)
				}
			}
		})
	}
}
