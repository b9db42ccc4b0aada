package lifecycle_test

import (
	"cmp"
	"context"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"rollcall.dev/rollcall/test/harness"
)

// editedKubeconfig returns the path of the administrator's kubeconfig after an edit.
func editedKubeconfig(t *testing.T, edit func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) string {
	config, err := clientcmd.LoadFromFile(sandbox.Kubeconfig)
	harness.Must(t, err)
	current := config.Contexts[config.CurrentContext]
	edit(config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo])
	path := filepath.Join(t.TempDir(), "kubeconfig")
	harness.Must(t, clientcmd.WriteToFile(*config, path))
	return path
}

func TestAFailedStartSaysWhyInOneLine(t *testing.T) {
	dir := t.TempDir()
	absent, closed := filepath.Join(dir, "absent"), harness.FreeAddress(t)
	server := func(url string) string {
		return editedKubeconfig(t, func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { c.Server = url })
	}
	stranger := httptest.NewTLSServer(http.NotFoundHandler())
	defer stranger.Close()
	website := httptest.NewServer(http.NotFoundHandler())
	defer website.Close()

	_, err := sandbox.Client.RbacV1().ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "leaseless-"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "default", Name: "leaseless"}},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:controller:daemon-set-controller"},
	}, metav1.CreateOptions{})
	harness.Must(t, err)

	for name, c := range map[string]struct {
		kubeconfig string // $KUBECONFIG; the administrator's if empty
		args, want []string
	}{
		"no kubeconfig":      {kubeconfig: absent, want: []string{"no cluster is configured", absent, "--kubeconfig"}},
		"empty kubeconfig":   {kubeconfig: harness.TempFile(t, "empty", ""), want: []string{"no cluster is configured"}},
		"missing kubeconfig": {args: []string{"--kubeconfig=" + absent}, want: []string{"cannot read kubeconfig", absent}},
		"garbled kubeconfig": {kubeconfig: harness.TempFile(t, "garbled", "clusters: [\n\t}"), want: []string{"kubeconfig cannot be used", "garbled"}},
		"unknown context":    {args: []string{"--context=elsewhere"}, want: []string{"kubeconfig cannot be used", "elsewhere"}},
		"closed port":        {kubeconfig: server("https://" + closed), want: []string{"cannot reach the API server", closed, "connection refused"}},
		"untrusted server":   {kubeconfig: server(stranger.URL), want: []string{"not the one that the kubeconfig trusts", stranger.URL}},
		"no API server":      {kubeconfig: server(website.URL), want: []string{"is no Kubernetes API server", website.URL}},
		"bad credentials": {
			kubeconfig: editedKubeconfig(t, func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) { user.Token = "expired" }),
			want:       []string{"rejected the kubeconfig's credentials"},
		},
		"no rights": {
			kubeconfig: sandbox.KubeconfigFor(t, "default", "powerless"),
			want:       []string{"system:serviceaccount:default:powerless lacks rights", "list, watch nodes", "update daemonsets.apps/status"},
		},
		"no right to the lease": {
			kubeconfig: sandbox.KubeconfigFor(t, "default", "leaseless"),
			want:       []string{"lacks rights", "create leases.coordination.k8s.io in kube-system"},
		},
		"no namespace for the lease": {args: []string{"--leader-elect-resource-namespace=absent"}, want: []string{`namespaces "absent" not found`, "--leader-elect-resource-namespace"}},
		"health port in use":         {args: []string{"--health-probe-bind-address=" + website.Listener.Addr().String()}, want: []string{"address already in use"}},
		"unknown mode":               {args: []string{"--mode=both"}, want: []string{"--mode must be", `"both"`}},
		"no rate":                    {args: []string{"--kube-api-qps=0"}, want: []string{"--kube-api-qps"}},
	} {
		t.Run(name, func(t *testing.T) {
			binary, err := harness.RollcallBinary()
			harness.Must(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), harness.Timeout)
			defer cancel()
			cmd := exec.CommandContext(ctx, binary, append([]string{"controller", "--mode=replace", "--metrics-bind-address=0", "--health-probe-bind-address=0"}, c.args...)...)
			// Nothing else is inherited, so that no other cluster can be found.
			cmd.Env = []string{"HOME=" + dir, "KUBECONFIG=" + cmp.Or(c.kubeconfig, sandbox.Kubeconfig)}

			result := harness.Run(t, cmd)
			if result.ExitCode != 2 || result.Stdout != "" || strings.Count(result.Stderr, "\n") != 1 {
				t.Errorf("want exit code 2 and one line on stderr, got %+v", result)
			}
			harness.Must(t, harness.Contains(result.Stderr, c.want...))
		})
	}
}
