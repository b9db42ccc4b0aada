package cli

import (
	"fmt"
	"net/http"
	"os"
	"strings"

	"k8s.io/client-go/plugin/pkg/client/auth/exec"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/kubectl/pkg/kuberc"
)

// readPluginPolicy returns which credential plugins the user's kuberc allows. kubectl does not pass that on to its plugins.
func readPluginPolicy() (policy clientcmdapi.PluginPolicy, err error) {
	if strings.EqualFold(os.Getenv("KUBECTL_KUBERC"), "false") {
		return policy, nil
	}
	var complaint strings.Builder
	preference, err := kuberc.DefaultGetPreferences("", &complaint)
	switch {
	case err != nil:
		return policy, fmt.Errorf("cannot tell which credential plugins are allowed: %w; correct the file, or set KUBERC=off", err)
	// kubectl only warns of this, and then runs what the file may have been written to forbid.
	case preference == nil && complaint.Len() > 0:
		return policy, fmt.Errorf("cannot tell which credential plugins are allowed: %s; correct the file, or set KUBERC=off", &complaint)
	case preference == nil:
		return policy, nil
	}
	policy.PolicyType = clientcmdapi.PolicyType(preference.CredentialPluginPolicy)
	for _, entry := range preference.CredentialPluginAllowlist {
		policy.Allowlist = append(policy.Allowlist, clientcmdapi.AllowlistEntry(entry))
	}
	if err := exec.ValidatePluginPolicy(policy); err != nil {
		return policy, fmt.Errorf("the kuberc cannot be used: %w", err)
	}
	return policy, nil
}

// logIn runs the credential plugin, whose answer client-go keeps for every client of the same config. A person may take minutes
// in a browser, and that must not count against the timeout of the first request.
func logIn(config *rest.Config) error {
	transport, err := config.TransportConfig()
	if err != nil || transport.WrapTransport == nil {
		return err
	}
	response, err := transport.WrapTransport(unsent{}).RoundTrip(&http.Request{Header: http.Header{}})
	if err != nil {
		return fmt.Errorf("cannot log in with the kubeconfig's credential plugin: %w%s", err, policyHint(config.ExecProvider.PluginPolicy))
	}
	return response.Body.Close()
}

func policyHint(policy clientcmdapi.PluginPolicy) string {
	if policy.PolicyType == "" || policy.PolicyType == clientcmdapi.PluginPolicyAllowAll {
		return ""
	}
	return "; your kuberc's credentialPluginPolicy says which may run"
}

// unsent answers a request without sending it.
type unsent struct{}

func (unsent) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}
