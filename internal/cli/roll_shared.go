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

// withoutClientLog keeps client-go's log off the screen. The failures that matter are also returned as errors.
func withoutClientLog(ctx context.Context) context.Context {
	return logr.NewContext(ctx, logr.Discard())
}

// readDaemonSet connects, and reads one DaemonSet with all that its planner needs. AllPods adds those of other namespaces.
func (a *app) readDaemonSet(ctx context.Context, sel selection, deletes, allPods bool) (*kube.Client, *snapshot.Snapshot, *snapshot.Inputs, error) {
	config, err := a.connection.config()
	if err != nil {
		return nil, nil, nil, err
	}
	config.QPS, config.Burst, config.WarningHandler = commandQPS, commandBurst, rest.NoWarnings{}
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, nil, nil, err
	}
	if err := roll.CheckRights(ctx, client, sel.namespace, deletes); err != nil {
		return nil, nil, nil, err
	}
	s, err := live.Read(ctx, config, snapshot.Scope{Namespace: sel.namespace, NamespacePodsOnly: !allPods, Budgets: allPods})
	if err != nil {
		return nil, nil, nil, err
	}
	if err := a.checkExists(ctx, s, sel); err != nil {
		return nil, nil, nil, err
	}
	if s.Unseen.Has(snapshot.Policies, sel.namespace) {
		a.warn("no right to list daemonsetpolicies in namespace " + sel.namespace + ", so ds/" + sel.name + " is taken to have none")
	}
	d, err := s.Reduce().Inputs(sel.of(s)[0])
	return client, s, d, err
}

// interactive reports whether stdin is a terminal, so that the user can be asked.
func (a *app) interactive() bool {
	file, ok := a.In.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// confirm asks a question, and returns a refusal unless the answer is yes.
func confirm(ctx context.Context, screen roll.Screen, question string) error {
	select {
	case yes := <-screen.Ask(question):
		if yes {
			return nil
		}
	case <-ctx.Done():
	}
	return refusal{"not confirmed; nothing was changed"}
}

// refusalIfStopped turns an interrupt, a timeout or a roll.Stop into a refusal. For the first two, state says
// what was left behind.
func refusalIfStopped(ctx context.Context, err error, state string) error {
	switch stop, stopped := errors.AsType[*roll.Stop](err); {
	case stopped:
		return refusal{stop.Error()}
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return refusal{"timed out; " + state}
	case ctx.Err() != nil:
		return refusal{"interrupted; " + state}
	default:
		return err
	}
}
