package cli

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/dashboard"
	"rollcall.dev/rollcall/internal/kube/live"
	"rollcall.dev/rollcall/internal/text"
)

// openDump makes a dashboard of a dump.
func (a *app) openDump(ctx context.Context, in *input, sel selection) (*dashboard.Dashboard, dashboard.State, error) {
	s, err := a.read(ctx, in, snapshot.Scope{AboutDeletions: true})
	if err != nil {
		return nil, dashboard.State{}, err
	}
	if len(s.Nodes) == 0 {
		return nil, dashboard.State{}, fmt.Errorf("the dump has no nodes; take one with: %s", snapshot.DumpCommand)
	}
	state := sel.state(s)
	return dashboard.New(a.dumpSource(in, sel), state), state, nil
}

// openLive makes a dashboard that follows the cluster until ctx ends.
func (a *app) openLive(ctx context.Context, _ *input, sel selection) (*dashboard.Dashboard, dashboard.State, error) {
	config, err := a.connection.config()
	if err != nil {
		return nil, dashboard.State{}, err
	}
	scope := narrowScope(sel)
	scope.AboutDeletions = true
	watcher, err := live.Watch(ctx, config, scope)
	if err != nil {
		return nil, dashboard.State{}, err
	}
	stateOf := func(update live.Update, previous dashboard.State) dashboard.State {
		// A scope about deletions does not require nodes and DaemonSets, but without them a page would show an empty cluster.
		for _, gap := range update.Snapshot.Unseen {
			if gap.Part == snapshot.Nodes || gap.Part == snapshot.DaemonSets {
				previous.Lost = fmt.Errorf("%s; ask for it, or read a dump with --from", gap.Reason)
				return previous
			}
		}
		state := sel.state(update.Snapshot)
		state.Lost, state.RequestAllPods = a.connection.describeError(update.Lost), func() { watcher.Widen() }
		return state
	}
	// The current context may change while the dashboard runs, so its commands always name theirs.
	flags := a.connection.resolvedFlags()
	source := dashboard.Source{
		Name: a.connection.host, Context: flags.context, Where: sel.description(),
		Connection: text.Connection{Flags: flags.words(), Plugin: a.plugin}, Values: a.values,
	}
	if server, err := url.Parse(config.Host); err == nil && server.Host != "" {
		source.Name = server.Host
	}
	first := stateOf(watcher.Current(), dashboard.State{})
	board := dashboard.New(source, first)
	go func() {
		defer watcher.Stop()
		state := first
		for update, ok := watcher.Next(ctx); ok; update, ok = watcher.Next(ctx) {
			state = stateOf(update, state)
			board.Show(state)
		}
	}()
	return board, first, nil
}

// state is what a dashboard shows of a snapshot.
func (sel selection) state(s *snapshot.Snapshot) dashboard.State {
	// The checkpoint is in a namespace that most readers may not see, and they miss little by that.
	return dashboard.State{Snapshot: s, DaemonSets: sel.of(s), Unseen: unseenIn(s, sel.namespace, snapshot.Checkpoint)}
}

// dumpSource names a dump for the page.
func (a *app) dumpSource(in *input, sel selection) dashboard.Source {
	var names, paths []string
	for _, path := range in.from {
		if path == "-" {
			names, paths = append(names, "stdin"), append(paths, "")
		} else {
			names, paths = append(names, filepath.Base(path)), append(paths, reusablePath(path))
		}
	}
	if slices.Contains(paths, "") {
		paths = nil
	}
	// The current context says nothing of where a dump was taken. Flags that were given do.
	given := a.connection.givenFlags()
	given.kubeconfig = reusablePath(given.kubeconfig)
	return dashboard.Source{
		Name: strings.Join(names, ", "), Where: sel.description(), Dump: true,
		Connection: text.Connection{Flags: given.words(), Dumps: paths, Plugin: a.plugin}, Values: a.values,
	}
}

// description is where, and under what name, DaemonSets are looked for.
func (sel selection) description() string {
	if sel.name == "" {
		return sel.where()
	}
	return "named " + sel.name + " " + sel.where()
}
