package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/ledger"
)

const (
	shelfTimeout = 15 * time.Second
	// pagesPerList keeps the answers to a list near a megabyte.
	pagesPerList = 10
	onlyMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
)

// shelf reads and writes DeletionLogs. It goes between JSON and types directly: untyped, a namespace's pages would
// take more memory than all else that the controller holds.
type shelf struct{ api rest.Interface }

func (s shelf) request(verb, namespace string) *rest.Request {
	resource := v1alpha1.DeletionLogResource
	return s.api.Verb(verb).AbsPath("/apis", resource.Group, resource.Version).NamespaceIfScoped(namespace, namespace != "").
		Resource(resource.Resource).Timeout(shelfTimeout).
		SetHeader("Accept", runtime.ContentTypeJSON).SetHeader("Content-Type", runtime.ContentTypeJSON)
}

func send(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	// Unlike Raw, Error gives the server's own status.
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

func receive[T any](ctx context.Context, request *rest.Request) (answer T, err error) {
	data, err := send(ctx, request)
	if err == nil {
		err = json.Unmarshal(data, &answer)
	}
	return answer, err
}

func (s shelf) get(ctx context.Context, namespace, name string) ([]byte, error) {
	return send(ctx, s.request(http.MethodGet, namespace).Name(name))
}

// list returns a namespace's pages. Of one that cannot be read it returns the metadata, and tells unreadable.
func (s shelf) list(ctx context.Context, namespace string, unreadable func(error)) (pages []*v1alpha1.DeletionLog, err error) {
	type list struct {
		Metadata metav1.ListMeta   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}
	for next := ""; ; {
		part, err := receive[list](ctx, s.request(http.MethodGet, namespace).Param("limit", strconv.Itoa(pagesPerList)).Param("continue", next))
		if err != nil {
			return nil, fmt.Errorf("list DeletionLogs: %w", err)
		}
		for _, item := range part.Items {
			page, err := ledger.Decode(item)
			if pages = append(pages, page); err != nil {
				unreadable(err)
			}
		}
		if next = part.Metadata.Continue; next == "" {
			return pages, nil
		}
	}
}

// namespaces returns those that have pages.
func (s shelf) namespaces(ctx context.Context) (namespaces []string, err error) {
	list, err := receive[metav1.PartialObjectMetadataList](ctx, s.request(http.MethodGet, "").SetHeader("Accept", onlyMetadata))
	if err != nil {
		return nil, fmt.Errorf("list DeletionLogs: %w", err)
	}
	for _, item := range list.Items {
		if item.Name != v1alpha1.CheckpointName {
			namespaces = append(namespaces, item.Namespace)
		}
	}
	return slices.Compact(namespaces), nil
}

// put creates or updates a page, and gives it its new metadata.
func (s shelf) put(ctx context.Context, page *v1alpha1.DeletionLog) error {
	request := s.request(http.MethodPost, page.Namespace)
	if page.ResourceVersion != "" {
		request = s.request(http.MethodPut, page.Namespace).Name(page.Name)
	}
	body, err := json.Marshal(page)
	if err != nil {
		return fmt.Errorf("encode DeletionLog %s: %w", page.Name, err)
	}
	recordWrites.Inc()
	stored, err := receive[metav1.PartialObjectMetadata](ctx, request.Body(body))
	if err != nil {
		return fmt.Errorf("write DeletionLog %s: %w", page.Name, err)
	}
	page.ObjectMeta, page.ManagedFields = stored.ObjectMeta, nil
	return nil
}

func (s shelf) remove(ctx context.Context, page *v1alpha1.DeletionLog) error {
	body, err := json.Marshal(metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &page.ResourceVersion}})
	if err == nil {
		recordWrites.Inc()
		_, err = send(ctx, s.request(http.MethodDelete, page.Namespace).Name(page.Name).Body(body))
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete DeletionLog %s: %w", page.Name, err)
	}
	return nil
}

func namespaceGone(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces"
}
