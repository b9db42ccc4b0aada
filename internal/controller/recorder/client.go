package recorder

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
	"rollcall.dev/rollcall/internal/kube"
)

const (
	requestTimeout = 15 * time.Second
	// pagesPerList is small because unstructured pages take many times the memory of typed ones.
	pagesPerList = 4
)

var listKind = v1alpha1.GroupVersion.WithKind(v1alpha1.DeletionLogKind.Kind + "List")

// logClient reads and writes DeletionLogs.
type logClient struct{ client.Client }

func newLogClient(config *rest.Config) (logClient, error) {
	config = rest.CopyConfig(config)
	config.UserAgent, config.Timeout = kube.FieldManager, requestTimeout
	// A fixed mapping needs no discovery, so the CRD may be installed later.
	scheme, mapper := runtime.NewScheme(), meta.NewDefaultRESTMapper(nil)
	mapper.Add(v1alpha1.DeletionLogKind, meta.RESTScopeNamespace)
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return logClient{}, err
	}
	c, err := client.New(config, client.Options{Scheme: scheme, Mapper: mapper})
	return logClient{c}, err
}

// pages returns a namespace's pages. It decodes them one by one, so that an unreadable page does not fail the list:
// that page is returned with only its metadata, and its error is logged.
func (c logClient) pages(ctx context.Context, namespace string, log logr.Logger) (pages []*v1alpha1.DeletionLog, err error) {
	var list unstructured.UnstructuredList
	for list.SetGroupVersionKind(listKind); ; {
		if err := c.List(ctx, &list, client.InNamespace(namespace), client.Limit(pagesPerList), client.Continue(list.GetContinue())); err != nil {
			return nil, fmt.Errorf("list DeletionLogs: %w", err)
		}
		for i := range list.Items {
			page, err := ledger.Decode(&list.Items[i])
			if pages = append(pages, page); err != nil {
				log.Error(err, "Skipping a page of the deletion record")
			}
		}
		if list.GetContinue() == "" {
			return pages, nil
		}
	}
}

// newestPages returns, for each namespace that has pages, when the newest was created.
func (c logClient) newestPages(ctx context.Context) (map[string]metav1.Time, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(listKind)
	if err := c.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("list DeletionLogs: %w", err)
	}
	newest := map[string]metav1.Time{}
	for _, item := range list.Items {
		if item.Name != v1alpha1.CheckpointName && item.CreationTimestamp.After(newest[item.Namespace].Time) {
			newest[item.Namespace] = item.CreationTimestamp
		}
	}
	return newest, nil
}

// put creates or updates a page, and gives it its new metadata.
func (c logClient) put(ctx context.Context, page *v1alpha1.DeletionLog) (err error) {
	if recordWrites.Inc(); page.ResourceVersion == "" {
		err = c.Create(ctx, page)
	} else {
		err = c.Update(ctx, page)
	}
	if err != nil {
		return fmt.Errorf("write DeletionLog %s: %w", page.Name, err)
	}
	page.ManagedFields = nil
	return nil
}

// remove deletes a page, unless it has changed since it was read.
func (c logClient) remove(ctx context.Context, page *v1alpha1.DeletionLog) error {
	recordWrites.Inc()
	if err := c.Delete(ctx, page, client.Preconditions{ResourceVersion: &page.ResourceVersion}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete DeletionLog %s: %w", page.Name, err)
	}
	return nil
}
