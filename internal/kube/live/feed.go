package live

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
)

const (
	pageSize    = 500
	pageTimeout = time.Minute
)

// collection is one resource of the API, in one namespace or all.
type collection struct {
	resource, namespace, fields string

	list  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

type client[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func collect[L runtime.Object](resource, namespace string, c client[L]) *collection {
	return &collection{
		resource:  resource,
		namespace: namespace,
		list:      func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return c.List(ctx, o) },
		watch:     c.Watch,
	}
}

func keyOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

// contents is what a feed has read.
type contents struct {
	objects map[types.NamespacedName]metav1.Object
	gap     *snapshot.Gap
	// from and version are where a watch goes on; from is nil if nothing could be listed.
	from    *collection
	version string
}

// read lists page by page, so that only one page is ever held untrimmed.
func (c *collection) read(ctx context.Context) (contents, error) {
	got := contents{objects: map[types.NamespacedName]metav1.Object{}, from: c}
	options := metav1.ListOptions{Limit: pageSize, FieldSelector: c.fields}
	for {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := c.list(pageCtx, options)
		cancel()
		if err != nil {
			return contents{}, err
		}
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			object, err := meta.Accessor(item)
			if err == nil && snapshot.Trim(object) {
				got.objects[keyOf(object)] = object
			}
			return err
		})
		if err != nil {
			return contents{}, err
		}
		list, err := meta.ListAccessor(page)
		if err != nil {
			return contents{}, err
		}
		got.version, options.Continue = list.GetResourceVersion(), list.GetContinue()
		if options.Continue == "" {
			return got, nil
		}
	}
}

func (c *collection) right() string {
	if c.namespace == "" {
		return "list " + c.resource + " across the cluster"
	}
	return "list " + c.resource + " in namespace " + c.namespace
}

// feed supplies one part of a snapshot.
type feed struct {
	source *collection
	// part is unseen when source is forbidden; without one, that is an error.
	part snapshot.Part
	// narrower, if any, stands in for a forbidden source, with OtherPods unseen.
	narrower *collection
	// absent, set for a resource that a cluster need not have, tells whether it lacks it.
	absent func(context.Context) bool

	// Guarded by the cluster's mutex, and written only by this feed's goroutine.
	contents
	lost error
}

func (f *feed) read(ctx context.Context) (contents, error) {
	source := f.source
	got, err := source.read(ctx)
	if apierrors.IsForbidden(err) && f.narrower != nil {
		source = f.narrower
		got, err = source.read(ctx)
		got.gap = &snapshot.Gap{Part: snapshot.OtherPods, Reason: "no right to " + f.source.right()}
	}
	switch {
	case err == nil:
		return got, nil
	case f.absent != nil && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && f.absent(ctx)):
		return contents{}, nil
	case apierrors.IsForbidden(err) && f.part != "":
		return contents{gap: &snapshot.Gap{Part: f.part, Reason: "no right to " + source.right()}}, nil
	case apierrors.IsForbidden(err):
		return contents{}, fmt.Errorf("no right to %s; ask for it, or read a dump with --from: %w", source.right(), err)
	default:
		return contents{}, fmt.Errorf("cannot %s: %w", source.right(), err)
	}
}
