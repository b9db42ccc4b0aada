package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// severalContexts returns the contexts that the command line asks for, or nil if it is about one cluster.
func (c *connection) severalContexts(all bool) ([]string, error) {
	given := c.flags.CurrentContext
	switch {
	case all && given != "":
		return nil, errors.New("give --context or --all-contexts, not both")
	case !all && !strings.Contains(given, ","):
		return nil, nil
	}
	config, err := c.loader.RawConfig()
	if err != nil {
		return nil, c.describeLoadError(err)
	}
	names := splitContexts(given, config.Contexts)
	switch {
	case all:
		if names = slices.Sorted(maps.Keys(config.Contexts)); len(names) == 0 {
			return nil, fmt.Errorf("found no context in %s; give --kubeconfig or set KUBECONFIG", strings.Join(c.rules.GetLoadingPrecedence(), ", "))
		}
	case config.Contexts[given] != nil:
		return nil, nil
	case len(names) == 0:
		return nil, fmt.Errorf("--context %q names no context; write it like prod,staging", given)
	}
	if c.flags.ClusterInfo.Server+c.flags.Context.Cluster+c.flags.AuthInfo.Token != "" {
		return nil, errors.New("--server, --cluster and --token are for one cluster; with several contexts, each takes its own from the kubeconfig")
	}
	return names, nil
}

// splitContexts splits a list at its commas, except those within the name of a known context. It drops repeats.
func splitContexts(list string, known map[string]*clientcmdapi.Context) (names []string) {
	for parts := strings.Split(list, ","); len(parts) > 0; {
		taken := len(parts)
		for taken > 1 && known[strings.Join(parts[:taken], ",")] == nil {
			taken--
		}
		name := strings.Join(parts[:taken], ",")
		if known[name] == nil {
			name = strings.TrimSpace(name)
		}
		if parts = parts[taken:]; name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// contextName returns the context that a live cluster is reached by. It is empty in a pod, which has none.
func (c *connection) contextName() string { return c.resolvedFlags().context }

// inContext returns a connection to one of several clusters. It has read all that it needs, and has run nothing.
func (c *connection) inContext(name string) (*connection, error) {
	shared, err := c.loader.RawConfig()
	if err != nil {
		return nil, c.describeLoadError(err)
	}
	if shared.Contexts[name] == nil {
		return nil, errors.New("the kubeconfig has no such context" + didYouMean(nearNames(name, slices.Sorted(maps.Keys(shared.Contexts)))))
	}
	config, flags := shared.DeepCopy(), *c.flags
	flags.CurrentContext = name
	// Plugins that run side by side cannot share the keyboard.
	for _, user := range config.AuthInfos {
		if user.Exec != nil {
			user.Exec.StdinUnavailable, user.Exec.StdinUnavailableMessage = true, "log in first, by asking this context alone"
		}
	}
	if cluster := config.Clusters[config.Contexts[name].Cluster]; cluster == nil || cluster.Server == "" {
		return nil, errors.New("the kubeconfig gives no server for this context")
	}
	one := &connection{rules: c.rules, flags: &flags, pluginPolicy: c.pluginPolicy, loader: clientcmd.NewNonInteractiveClientConfig(*config, name, &flags, c.rules)}
	var loaded *rest.Config
	if loaded, err = one.loadWithPolicy(); err == nil {
		// This is when client-go settles where a credential plugin's stderr goes.
		_, err = loaded.TransportConfig()
	}
	return one, err
}

// lastPluginWords is how long a command waits for the stderr of a credential plugin that has not ended.
const lastPluginWords = 100 * time.Millisecond

// relayPlugins gives the credential plugins that prepare sets up a pipe for their stderr, and copies that to out until stop is called.
// client-go offers no way to end a plugin that hangs, and one that had the process's own stderr would keep whoever reads that waiting.
func relayPlugins(out io.Writer, prepare func()) (stop func(), err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("make a pipe for credential plugins: %w", err)
	}
	own := os.Stderr
	os.Stderr = writer
	prepare()
	os.Stderr = own
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(out, reader) // A failure to write to stderr cannot be reported.
	}()
	return func() {
		_ = writer.Close()
		select {
		case <-copied:
		case <-time.After(lastPluginWords):
		}
	}, nil
}
