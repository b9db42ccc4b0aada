package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Components are in the order in which they start.
var Components = []string{Etcd, APIServer, ControllerManager, Scheduler}

// restartRequest is a symbolic link, which appears whole or not at all. Its target lists components, and the sandbox
// removes it once they run again.
const restartRequest = "restart"

// Restart has the sandbox that runs in the folder kill components and start them again, and returns once its API
// server is ready.
func (d Dir) Restart(ctx context.Context, components []string) error {
	for _, component := range components {
		if !slices.Contains(Components, component) {
			return fmt.Errorf("there is no component %q: choose from %s", component, strings.Join(Components, ", "))
		}
	}
	if _, err := d.Options(); err != nil {
		return err
	}
	if err := os.Symlink(strings.Join(components, " "), d.state(restartRequest)); errors.Is(err, fs.ErrExist) {
		return errors.New("another restart is under way: try again when it is over")
	} else if err != nil {
		return fmt.Errorf("asking for the restart: %w", err)
	}
	err := wait.PollUntilContextTimeout(ctx, pollInterval, startTimeout, false, func(context.Context) (bool, error) {
		_, err := os.Lstat(d.state(restartRequest))
		return errors.Is(err, fs.ErrNotExist), nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the restart: %w", err)
	}
	// The request also goes when the sandbox ends.
	client, err := d.Client("rollcall-sandbox")
	if err == nil {
		_, err = client.Discovery().ServerVersion()
	}
	if err != nil {
		return fmt.Errorf("the sandbox ended during the restart: %w", err)
	}
	return nil
}

func (cp *ControlPlane) restartIfAsked(ctx context.Context) error {
	request, err := os.Readlink(cp.dir.state(restartRequest))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading a request to restart: %w", err)
	}
	asked := slices.DeleteFunc(slices.Clone(Components), func(c string) bool { return !slices.Contains(strings.Fields(request), c) })
	if cp.opts.Stock && slices.Contains(asked, ControllerManager) {
		asked = append(asked, stockController)
	}
	for _, component := range asked {
		m := cp.members[component]
		m.retired.Store(true)
		m.Kill()
		if err := os.Rename(m.LogPath, m.LogPath+".previous"); err != nil {
			return fmt.Errorf("keeping the log of %s: %w", component, err)
		}
	}
	for _, component := range asked {
		if err := cp.startAgain(ctx, component); err != nil {
			return err
		}
	}
	return errors.Join(cp.awaitAPIServer(ctx), os.Remove(cp.dir.state(restartRequest)))
}

func (cp *ControlPlane) startAgain(ctx context.Context, component string) error {
	if component == Etcd {
		// A killed etcd leaves its socket behind, which would pass for the new one's.
		if err := os.Remove(cp.dir.state(EtcdSocket)); err != nil {
			return fmt.Errorf("removing etcd's socket: %w", err)
		}
	}
	switch err := cp.start(component, cp.members[component].args...); {
	case err != nil:
		return err
	case component == Etcd:
		return cp.awaitEtcd(ctx)
	case component == APIServer:
		return cp.awaitAPIServer(ctx)
	}
	return nil
}
