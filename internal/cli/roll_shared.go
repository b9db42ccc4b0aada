package cli

import (
	"context"
	"errors"
	"os"

	"github.com/go-logr/logr"
	"golang.org/x/term"
	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/roll"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/live"
)

// quietly keeps client-go's log off the screen. What matters of it comes back as errors.
func quietly(ctx context.Context) context.Context { return logr.NewContext(ctx, logr.Discard()) }

// readDaemon connects, and reads one DaemonSet with all that its planner needs.
func (a *app) readDaemon(ctx context.Context, sel selection, deletes bool) (*kube.Client, *snapshot.Snapshot, *snapshot.Daemon, error) {
	config, err := a.connection.config()
	if err != nil {
		return nil, nil, nil, err
	}
	config.QPS, config.Burst, config.WarningHandler = 100, 200, rest.NoWarnings{}
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, nil, nil, err
	}
	if err := roll.CheckRights(ctx, client, sel.namespace, deletes); err != nil {
		return nil, nil, nil, err
	}
	s, err := live.Read(ctx, config, snapshot.Scope{Namespace: sel.namespace, NamespacePodsOnly: true})
	if err != nil {
		return nil, nil, nil, err
	}
	found, err := a.find(ctx, s, sel)
	if err != nil {
		return nil, nil, nil, err
	}
	if s.Unseen.Has(snapshot.Policies, sel.namespace) {
		a.warn("no right to list daemonsetpolicies in namespace " + sel.namespace + ", so ds/" + sel.name + " is taken to have none")
	}
	d, err := s.Reduce().Daemon(found[0])
	return client, s, d, err
}

// attended reports whether a person can be asked.
func (a *app) attended() bool {
	file, ok := a.In.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// agree asks whether to begin.
func agree(ctx context.Context, screen roll.Screen, question string) error {
	select {
	case yes := <-screen.Ask(question):
		if yes {
			return nil
		}
	case <-ctx.Done():
	}
	return refusal{"not confirmed; nothing was changed"}
}

// asAnswer turns an interrupt or a stop into the answer no. After an interrupt, state says how things are left.
func asAnswer(ctx context.Context, err error, state string) error {
	if stop, ok := errors.AsType[*roll.Stop](err); ok {
		return refusal{stop.Error()}
	}
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return refusal{"timed out; " + state}
	case ctx.Err() != nil:
		return refusal{"interrupted; " + state}
	default:
		return err
	}
}
