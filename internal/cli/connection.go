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
	"sync"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // The credential providers that kubectl has.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/text"
)

// The rate limit of a command that may write to every node or pod.
const commandQPS, commandBurst = 100, 200

// connection finds the cluster as kubectl does, and says in one line why it could not be reached. It does without
// cli-runtime's ConfigFlags, which would add flags for a discovery cache that rollcall has no use for.
type connection struct {
	rules  *clientcmd.ClientConfigLoadingRules
	flags  *clientcmd.ConfigOverrides
	loader clientcmd.ClientConfig
	// host is the server's address as it may be shown. It is set once a config has been loaded.
	host string
	// pluginPolicy is the kuberc's.
	pluginPolicy func() (clientcmdapi.PluginPolicy, error)
	// wrap, if set, sees each request once the user has logged in.
	wrap transport.WrapperFunc
}

func newConnection() *connection {
	rules, flags := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{ClusterDefaults: clientcmd.ClusterDefaults}
	rules.DefaultClientConfig = &clientcmd.DefaultClientConfig
	return &connection{
		rules: rules, flags: flags, loader: clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, flags),
		pluginPolicy: sync.OnceValues(readPluginPolicy),
	}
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

// config returns that of the cluster, once the user has logged in.
func (c *connection) config() (*rest.Config, error) {
	config, err := c.loadWithPolicy()
	if err == nil && config.ExecProvider != nil {
		err = logIn(config)
	}
	if err == nil && c.wrap != nil {
		config.Wrap(c.wrap)
	}
	return config, err
}

// client returns one for a command's own requests.
func (c *connection) client() (*kube.Client, error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst = commandQPS, commandBurst
	return kube.NewClient(config)
}

// loadWithPolicy is load, and also finds out whether the credential plugin may run.
func (c *connection) loadWithPolicy() (*rest.Config, error) {
	config, err := c.load()
	if err == nil && config.ExecProvider != nil {
		config.ExecProvider.PluginPolicy, err = c.pluginPolicy()
	}
	return config, err
}

// load reads the kubeconfig, and runs nothing.
func (c *connection) load() (*rest.Config, error) {
	config, err := c.loader.ClientConfig()
	switch {
	// Without a kubeconfig, the loader falls back to localhost:8080, which API servers no longer serve.
	case clientcmd.IsEmptyConfig(err) || (err == nil && config.Host == clientcmd.ClusterDefaults.Server && c.flags.ClusterInfo.Server == ""):
		return nil, fmt.Errorf("no cluster is configured: found no kubeconfig with a current context in %s; give --kubeconfig or set KUBECONFIG",
			strings.Join(c.rules.GetLoadingPrecedence(), ", "))
	case err != nil:
		return nil, c.describeLoadError(err)
	}
	c.host = withoutPassword(config.Host)
	return config, nil
}

func (c *connection) describeLoadError(err error) error {
	if path, ok := errors.AsType[*fs.PathError](err); ok && path.Path == c.rules.ExplicitPath {
		return fmt.Errorf("cannot read kubeconfig %s: %w", path.Path, path.Err)
	}
	return fmt.Errorf("the kubeconfig cannot be used: %w", err)
}

// describeError rewords a failure to talk to the API server, and returns any other error as it is.
func (c *connection) describeError(err error) error {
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

// connectionFlags select the cluster in a command that is suggested to the user. rollcall and kubectl both take them.
// They hold no credentials.
type connectionFlags struct {
	kubeconfig, context, cluster, server, user, as string
	groups                                         []string
}

// givenFlags returns those of this command line.
func (c *connection) givenFlags() connectionFlags {
	return connectionFlags{
		kubeconfig: c.rules.ExplicitPath, context: c.flags.CurrentContext, cluster: c.flags.Context.Cluster, server: withoutPassword(c.flags.ClusterInfo.Server),
		user: c.flags.Context.AuthInfo, as: c.flags.AuthInfo.Impersonate, groups: c.flags.AuthInfo.ImpersonateGroups,
	}
}

// resolvedFlags adds the kubeconfig and context that were chosen by default, for a command that is pasted later
// into another shell, where the defaults may differ.
func (c *connection) resolvedFlags() connectionFlags {
	f := c.givenFlags()
	if files := c.rules.GetLoadingPrecedence(); len(files) == 1 {
		f.kubeconfig = reusablePath(files[0])
	}
	if config, err := c.loader.RawConfig(); err == nil {
		f.context = cmp.Or(f.context, config.CurrentContext)
	}
	return f
}

// reusablePath returns the absolute path of a file or folder. It is empty for what cannot be read again, such as a pipe.
func reusablePath(path string) string {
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

// words returns the flags that are set, quoted for a shell.
func (f connectionFlags) words() (words []string) {
	for _, flag := range [][2]string{{"kubeconfig", f.kubeconfig}, {"context", f.context}, {"cluster", f.cluster}, {"server", f.server}, {"user", f.user}, {"as", f.as}} {
		if flag[1] != "" {
			words = append(words, "--"+flag[0]+"="+text.ShellWord(flag[1]))
		}
	}
	for _, group := range f.groups {
		words = append(words, "--as-group="+text.ShellWord(group))
	}
	return words
}

// suggested returns what completes the commands that this one suggests.
func (a *app) suggested() text.Connection {
	return text.Connection{Flags: a.connection.givenFlags().words(), Dumps: a.dumps, Plugin: a.plugin}
}
