package cli

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/dashboard"
	"rollcall.dev/rollcall/internal/kube/live"
)

// widenRetry is the pause after a failure to watch the pods of all namespaces.
const widenRetry = 10 * time.Second

// openDashboard reads the dump, or follows the cluster until ctx ends. It fails where status would.
func (a *app) openDashboard(ctx context.Context, in *input, sel selection) (*dashboard.Dashboard, dashboard.State, error) {
	open := a.openLive
	if in.dumped() {
		open = a.openDump
	}
	board, first, err := open(ctx, in, sel)
	if err == nil {
		err = first.Lost
	}
	if err == nil {
		_, err = a.find(ctx, first.Snapshot, sel)
	}
	return board, first, err
}

func (a *app) openDump(ctx context.Context, in *input, sel selection) (*dashboard.Dashboard, dashboard.State, error) {
	s, err := a.read(ctx, in, snapshot.Scope{AboutDeletions: true})
	if err != nil {
		return nil, dashboard.State{}, err
	}
	if s.Unseen.Has(snapshot.Nodes, "") {
		return nil, dashboard.State{}, fmt.Errorf("the dump has no nodes; take one with: %s", snapshot.DumpCommand)
	}
	state := sel.state(s)
	return dashboard.New(a.dumpSource(in, sel), state), state, nil
}

func (a *app) openLive(ctx context.Context, _ *input, sel selection) (*dashboard.Dashboard, dashboard.State, error) {
	config, err := a.connection.config()
	if err != nil {
		return nil, dashboard.State{}, err
	}
	r := &relay{app: a, config: config, sel: sel}
	scope := narrowScope(sel)
	scope.AboutDeletions = true
	w, err := r.watch(ctx, scope)
	if err != nil {
		return nil, dashboard.State{}, err
	}
	first := r.stateOf(<-w.updates)
	source := dashboard.Source{Name: a.connection.host, Where: sel.sought(), Flags: a.connection.lastingAim().flags()}
	if server, err := url.Parse(config.Host); err == nil && server.Host != "" {
		source.Name = server.Host
	}
	r.board = dashboard.New(source, first)
	wider := make(chan watching)
	if scope.NamespacePodsOnly {
		go r.widen(ctx, scope, wider)
	}
	go r.pass(w, wider)
	return r.board, first, nil
}

// relay passes a cluster's states on to a dashboard.
type relay struct {
	*app

	config *rest.Config
	sel    selection
	board  *dashboard.Dashboard
	// last is the latest state that had nodes and DaemonSets.
	last dashboard.State
}

type watching struct {
	updates <-chan live.Update
	stop    func()
}

func (r *relay) watch(ctx context.Context, scope snapshot.Scope) (watching, error) {
	ctx, stop := context.WithCancel(ctx)
	updates, err := live.Watch(ctx, r.config, scope, refreshInterval)
	if err != nil {
		stop()
	}
	return watching{updates, stop}, err
}

// pass shows each update, and changes over to a wider watch when that comes.
func (r *relay) pass(w watching, wider <-chan watching) {
	for {
		select {
		case next := <-wider:
			w.stop()
			w = next
		case update, open := <-w.updates:
			if !open {
				return
			}
			r.board.Show(r.stateOf(update))
		}
	}
}

// widen watches the pods of all namespaces, once a page needs them.
func (r *relay) widen(ctx context.Context, scope snapshot.Scope, wider chan<- watching) {
	select {
	case <-ctx.Done():
		return
	case <-r.board.Outgrown():
	}
	scope.NamespacePodsOnly = false
	for {
		// The narrow watch goes on meanwhile, and tells of any loss.
		w, err := r.watch(ctx, scope)
		ready, retry := wider, (<-chan time.Time)(nil)
		if err != nil {
			ready, retry = nil, time.After(widenRetry)
		}
		select {
		case <-ctx.Done():
			return
		case ready <- w:
			return
		case <-retry:
		}
	}
}

func (r *relay) stateOf(update live.Update) dashboard.State {
	s := update.Snapshot
	// A scope about deletions does without these, but a page would show an empty cluster.
	for _, gap := range s.Unseen {
		if gap.Part == snapshot.Nodes || gap.Part == snapshot.DaemonSets {
			state := r.last
			state.Lost = fmt.Errorf("%s; ask for it, or read a dump with --from", gap.Reason)
			return state
		}
	}
	r.last = r.sel.state(s)
	if update.Lost != nil {
		r.last.Lost = r.connection.explain(update.Lost)
	}
	return r.last
}

// state is what a dashboard shows of a snapshot.
func (sel selection) state(s *snapshot.Snapshot) dashboard.State {
	// The checkpoint is in a namespace that most readers may not see, and they miss little by that.
	unseen := slices.DeleteFunc(unseenIn(s, sel.namespace), func(gap snapshot.Gap) bool { return gap.Part == snapshot.Checkpoint })
	return dashboard.State{Snapshot: s, DaemonSets: sel.of(s), Unseen: unseen}
}

// dumpSource names a dump for the page.
func (a *app) dumpSource(in *input, sel selection) dashboard.Source {
	var names, paths []string
	for _, path := range in.from {
		if path == "-" {
			names, paths = append(names, "stdin"), append(paths, "")
		} else {
			names, paths = append(names, filepath.Base(path)), append(paths, lastingPath(path))
		}
	}
	if slices.Contains(paths, "") {
		paths = nil
	}
	// The current context says nothing of where a dump was taken. Flags that were given do.
	given := a.connection.aim()
	given.kubeconfig = lastingPath(given.kubeconfig)
	return dashboard.Source{Name: strings.Join(names, ", "), Where: sel.sought(), Dump: true, Paths: paths, Flags: given.flags()}
}

// sought is where, and under what name, DaemonSets are looked for.
func (sel selection) sought() string {
	if sel.name == "" {
		return sel.where()
	}
	return "named " + sel.name + " " + sel.where()
}
