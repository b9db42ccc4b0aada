package kube

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/model/revision"
)

// ErrCollision means that a new revision's name is taken. Raising status.collisionCount changes the name.
var ErrCollision = errors.New("the revision's name is taken")

// WriteRevision makes one change to a DaemonSet's ControllerRevisions. It returns the resourceVersion that a cache must
// reach to show the change, or "" if there is none to wait for.
func (c *Client) WriteRevision(ctx context.Context, ds *cluster.DaemonSet, change revision.Change) (version string, err error) {
	revisions := c.Typed.AppsV1().ControllerRevisions(ds.Namespace)
	stored := change.Stored
	var p patch
	switch change.Op {
	case revision.Create, revision.Copy:
		return c.createRevision(ctx, ds, change)
	case revision.Delete:
		// The resourceVersion precondition protects a revision that has just become current again.
		preconditions := &metav1.Preconditions{UID: &stored.UID, ResourceVersion: &stored.ResourceVersion}
		if err := revisions.Delete(ctx, stored.Name, metav1.DeleteOptions{Preconditions: preconditions}); !apierrors.IsConflict(err) {
			return "", revisionError("delete", stored.Name, client.IgnoreNotFound(err))
		}
		return "", nil
	case revision.Promote:
		labels := map[string]string{appsv1.ControllerRevisionHashLabelKey: stored.Hash()}
		p = patch{Metadata: patchMeta{UID: stored.UID, Labels: labels}, Revision: change.Number}
	case revision.Release:
		p = releasePatch(ds, stored.UID)
	case revision.Adopt:
		if ok, err := c.MayAdopt(ctx, ds); !ok {
			return "", revisionError("adopt", stored.Name, err)
		}
		p = adoptPatch(ds, stored.UID)
	}
	patched, err := revisions.Patch(ctx, stored.Name, types.StrategicMergePatchType, p.json(), metav1.PatchOptions{FieldManager: FieldManager})
	if err != nil {
		return "", revisionError("update", stored.Name, client.IgnoreNotFound(err))
	}
	return patched.ResourceVersion, nil
}

func (c *Client) createRevision(ctx context.Context, ds *cluster.DaemonSet, change revision.Change) (string, error) {
	revisions, name := c.Typed.AppsV1().ControllerRevisions(ds.Namespace), change.Object.Name
	created, err := revisions.Create(ctx, change.Object, metav1.CreateOptions{FieldManager: FieldManager})
	if apierrors.IsAlreadyExists(err) {
		created, err = revisions.Get(ctx, name, metav1.GetOptions{})
		if err == nil && change.Op == revision.Create && !revision.NewStored(created).IsCurrentOf(ds) {
			err = ErrCollision
		}
	}
	if err != nil {
		// A record has no template.
		if template, unreadable := revision.NewStored(change.Object).Template(); unreadable == nil {
			err = redact.Hide.Secrets(template.Raw).ScrubError(err)
		}
		return "", revisionError("create", name, err)
	}
	return created.ResourceVersion, nil
}

func revisionError(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s ControllerRevision %s: %w", verb, name, err)
}
