package controller

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
)

// reducedObject is a listed object after Transformer.
type reducedObject[T any] struct {
	key   string
	value *T
}

func (reducedObject[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject shares the value, which nothing changes.
func (r reducedObject[T]) DeepCopyObject() runtime.Object { return r }

// listReduced lists a resource for a server that cannot stream it. A reflector would keep every page whole until it has the last,
// and would ask for a later list in one piece. This keeps only what is left of each object after transform.
//
// The list is consistent, since the API server's watch cache may lack our own writes.
func listReduced[L runtime.Object](ctx context.Context, from source[L], transform cache.TransformFunc) (runtime.Object, error) {
	var list internalversion.List
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := from.List(ctx, options)
		if err != nil {
			return nil, err
		}
		header, err := meta.ListAccessor(page)
		if err == nil {
			list.ResourceVersion = header.GetResourceVersion()
		}
		return page, err
	})
	pages.PageBufferSize = 0
	err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		transformed, err := transform(object)
		if item, ok := transformed.(runtime.Object); ok {
			list.Items = append(list.Items, item)
		}
		return err
	})
	return &list, err
}
