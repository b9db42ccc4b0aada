package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // The credential providers that kubectl has.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"rollcall.dev/rollcall/internal/text"
)

// connection finds the cluster as kubectl does, and says in one line why it could not be reached. It does without
// cli-runtime's ConfigFlags, which link in kustomize and Go plugins: those keep the linker from dropping unused code,
// and the controller would hold it all in memory.
type connection struct {
	rules  *clientcmd.ClientConfigLoadingRules
	flags  *clientcmd.ConfigOverrides
	loader clientcmd.ClientConfig
	// host is the server's address as it may be shown. It is set once a config has been loaded.
	host string
}

func newConnection() *connection {
	rules, flags := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{ClusterDefaults: clientcmd.ClusterDefaults}
	rules.DefaultClientConfig = &clientcmd.DefaultClientConfig
	return &connection{rules: rules, flags: flags, loader: clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, flags)}
}

func (c *connection) addFlags(set *pflag.FlagSet) {
	set.StringVar(&c.rules.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "Path of the kubeconfig file")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	// No API server takes passwords any more.
	names.AuthOverrideFlags.Username, names.AuthOverrideFlags.Password = clientcmd.FlagInfo{}, clientcmd.FlagInfo{}
	clientcmd.BindOverrideFlags(c.flags, set, names)
}

// namespaceFlag is empty if none was given.
func (c *connection) namespaceFlag() string { return c.flags.Context.Namespace }

func (c *connection) config() (*rest.Config, error) {
	config, err := c.loader.ClientConfig()
	var path *fs.PathError
	switch {
	case errors.As(err, &path) && path.Path == c.rules.ExplicitPath:
		return nil, fmt.Errorf("cannot read kubeconfig %s: %w", path.Path, path.Err)
	// With nothing to go by, the loader falls back on an address from the days of the insecure port.
	case clientcmd.IsEmptyConfig(err) || (err == nil && config.Host == clientcmd.ClusterDefaults.Server && c.flags.ClusterInfo.Server == ""):
		return nil, fmt.Errorf("no cluster is configured: found no kubeconfig with a current context in %s; give --kubeconfig or set KUBECONFIG",
			strings.Join(c.rules.GetLoadingPrecedence(), ", "))
	case err != nil:
		return nil, fmt.Errorf("the kubeconfig cannot be used: %w", err)
	}
	c.host = withoutPassword(config.Host)
	return config, nil
}

// explain rewords a failure to talk to the API server, and returns any other error as it is.
func (c *connection) explain(err error) error {
	var certificate *tls.CertificateVerificationError
	var request *url.Error
	switch {
	case c.host == "":
		return err
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server at %s rejected the kubeconfig's credentials; renew them, or choose another --context", c.host)
	case errors.As(err, &certificate):
		return fmt.Errorf("the API server at %s is not the one that the kubeconfig trusts: %w", c.host, certificate.Err)
	case errors.As(err, &request) && errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the API server at %s did not answer in time; check the address and the network", c.host)
	case errors.As(err, &request):
		return fmt.Errorf("cannot reach the API server at %s: %w; check that it is running and that the kubeconfig is current", c.host, request.Err)
	default:
		return err
	}
}

// aim says which cluster a suggested command is for. rollcall and kubectl both take its flags. It has no credentials.
type aim struct{ kubeconfig, context, cluster, server string }

// aim returns what the command line chose.
func (c *connection) aim() aim {
	return aim{c.rules.ExplicitPath, c.flags.CurrentContext, c.flags.Context.Cluster, withoutPassword(c.flags.ClusterInfo.Server)}
}

// lastingAim adds what the environment chose, for a command that is pasted later and in another shell. By then the
// current context may be another.
func (c *connection) lastingAim() aim {
	to := c.aim()
	if files := c.rules.GetLoadingPrecedence(); len(files) == 1 {
		to.kubeconfig = lastingPath(files[0])
	}
	if config, err := c.loader.RawConfig(); err == nil {
		to.context = cmp.Or(to.context, config.CurrentContext)
	}
	return to
}

// lastingPath names a file or folder for any working directory. It is empty for what cannot be read again, as a pipe.
func lastingPath(path string) string {
	if info, err := os.Stat(path); err != nil || (!info.Mode().IsRegular() && !info.IsDir()) {
		return ""
	}
	path, err := filepath.Abs(path)
	if err != nil || path == "/dev/stdin" || filepath.Dir(path) == "/dev/fd" {
		return ""
	}
	return path
}

// userInfo matches an address's scheme, if it has one, and the user and password before its host.
var userInfo = regexp.MustCompile(`^([^/]*://)?[^/]*@`)

func withoutPassword(server string) string { return userInfo.ReplaceAllString(server, "$1") }

// flags are quoted for a shell.
func (to aim) flags() (words []string) {
	for _, flag := range [][2]string{{"kubeconfig", to.kubeconfig}, {"context", to.context}, {"cluster", to.cluster}, {"server", to.server}} {
		if flag[1] != "" {
			words = append(words, "--"+flag[0]+"="+text.ShellWord(flag[1]))
		}
	}
	return words
}

// whereFlags are the flags that aim a suggested command where this one was aimed.
func (c *connection) whereFlags(namespace string) string {
	return strings.Join(append([]string{"-n", namespace}, c.aim().flags()...), " ")
}
