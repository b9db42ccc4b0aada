package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// defaultListen spells "roll" on a telephone.
const defaultListen = "127.0.0.1:7655"

type dashboardFlags struct {
	input

	listen string
}

func (a *app) dashboardCommand() *cobra.Command {
	var f dashboardFlags
	cmd := &cobra.Command{
		Use:   "dashboard [NAME | ds/NAME]",
		Short: "Serve a live web page of DaemonSets and their nodes",
		Long: `Serve a read-only web page of what status, explain and deletions report: each
DaemonSet's coverage, every node as a cell, the waves and gates of a rollout,
and the deletions. Print its address, and run until interrupted.

The page has no login. Whoever can reach it sees what your kubeconfig may read,
so by default it listens on loopback only.

Exit codes:
  0  It was interrupted.
  2  It could not listen, or could not read the cluster or dump at the start.`,
		Example: `  rollcall dashboard -A
  rollcall dashboard -n kube-system ds/cni-agent
  rollcall dashboard --from dump.json --listen 127.0.0.1:0`,
		ValidArgsFunction: a.completeDaemonSets(&f.input),
		RunE:              func(cmd *cobra.Command, args []string) error { return a.runDashboard(cmd.Context(), &f, args) },
	}
	f.addSelectionFlags(cmd)
	a.addValuesFlag(cmd)
	cmd.Flags().StringVar(&f.listen, "listen", defaultListen, "Where to listen, as HOST:PORT; port 0 takes any free one")
	completeFlag(cmd, "listen", cobra.NoFileCompletions)
	return cmd
}

func (a *app) runDashboard(ctx context.Context, f *dashboardFlags, args []string) error {
	sel, err := a.selection(&f.input, args)
	if err != nil {
		return err
	}
	// Listen first: reading the cluster can take long, and reading a dump can consume stdin.
	listener, host, err := listen(ctx, f.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	open := a.openLive
	if f.dumped() {
		open = a.openDump
	}
	board, first, err := open(ctx, &f.input, sel)
	if err := cmp.Or(err, first.Lost); err != nil {
		return err
	}
	if err := a.checkExists(ctx, first.Snapshot, sel); err != nil {
		return err
	}
	a.warnUnseen(first.Unseen)
	if len(first.DaemonSets) == 0 {
		a.sayNoneFound(sel)
	}
	path := "/"
	if sel.name != "" && len(first.DaemonSets) == 1 {
		path = "/ds/" + first.DaemonSets[0].GetNamespace() + "/" + sel.name
	}
	if err := a.announce(host, listener.Addr().(*net.TCPAddr), path); err != nil {
		return err
	}
	server := &http.Server{Handler: board.Handler(host), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	// Nothing is written, and event streams never end, so there is nothing to wait for.
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve the dashboard: %w", err)
	}
	return nil
}

func listen(ctx context.Context, address string) (listener net.Listener, host string, err error) {
	host, port, err := net.SplitHostPort(address)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return nil, "", fmt.Errorf("--listen %q is not a host and a port from 0 to 65535, such as %s", address, defaultListen)
	}
	listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, "", fmt.Errorf("%s is in use; choose another port with --listen, or any free one with --listen %s", address, net.JoinHostPort(host, "0"))
	case err != nil:
		return nil, "", fmt.Errorf("cannot listen on %s: %w; give --listen an address of this machine and a port that you may use", address, errors.Unwrap(err))
	}
	return listener, host, nil
}

// announce prints the address to open, alone on stdout so that a script can read it.
func (a *app) announce(host string, bound *net.TCPAddr, path string) error {
	if !bound.IP.IsLoopback() {
		a.warn("the dashboard has no authentication: whoever can reach " + bound.String() + " sees all that it shows")
	}
	if bound.IP.IsUnspecified() {
		host = "localhost"
	}
	a.say("Serving the dashboard until Ctrl-C at:")
	_, err := fmt.Fprintln(a.Out, &url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(bound.Port)), Path: path})
	return err
}
