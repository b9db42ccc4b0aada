package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/configmap"
)

// No content of a ConfigMap leaves this file, but in a copy.

// getConfigMap returns nil if there is none. A template may name one that there cannot be.
func (c *Client) getConfigMap(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, nil
	}
	object, err := c.Typed.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

// ReadConfigMap reads a ConfigMap, which need not exist.
func (c *Client) ReadConfigMap(ctx context.Context, namespace, name string) (configmap.Source, error) {
	object, err := c.getConfigMap(ctx, namespace, name)
	return configmap.NewSource(name, object), err
}

// ListCopies returns the copies of ConfigMaps that were made for the DaemonSet of a name, which need not exist.
func (c *Client) ListCopies(ctx context.Context, ds types.NamespacedName) (copies []configmap.Copy, _ error) {
	list, err := c.Typed.CoreV1().ConfigMaps(ds.Namespace).List(ctx, metav1.ListOptions{LabelSelector: configmap.CopySelector(ds.Name)})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		if object := &list.Items[i]; configmap.CopiedFor(object) == ds.Name {
			copies = append(copies, configmap.NewCopy(object))
		}
	}
	return copies, nil
}

// ErrCopyRefused means that the API server will not store a copy, however often it is asked.
var ErrCopyRefused = errors.New("the API server refuses a copy")

// CopyConfigMap copies a ConfigMap for a DaemonSet, unless it no longer has the given content.
func (c *Client) CopyConfigMap(ctx context.Context, ds types.NamespacedName, content configmap.Content) error {
	original, err := c.getConfigMap(ctx, ds.Namespace, content.Source)
	if source := configmap.NewSource(content.Source, original); err != nil || source.Digest != content.Digest || source.LeftAlone {
		return err
	}
	object := configmap.NewCopyObject(ds.Name, content.Source, original)
	// An admission policy's warning or refusal may quote the content, so neither is passed on.
	err = c.Typed.CoreV1().RESTClient().Post().Namespace(ds.Namespace).Resource("configmaps").
		VersionedParams(&metav1.CreateOptions{FieldManager: FieldManager}, scheme.ParameterCodec).
		WarningHandlerWithContext(rest.NoWarnings{}).Body(object).Do(ctx).Error()
	if err == nil || apierrors.IsAlreadyExists(err) {
		return c.checkCopy(ctx, ds.Namespace, object.Name, content)
	}
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		return fmt.Errorf("copy ConfigMap %s: %w", content.Source, err)
	}
	switch status := answer.Status(); {
	case status.Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err) || apierrors.IsUnauthorized(err):
		return fmt.Errorf("copy ConfigMap %s: the API server answers with code %d", content.Source, status.Code)
	case strings.Contains(status.Message, "exceeded quota"):
		return fmt.Errorf("%w, as the namespace's ResourceQuota allows no more ConfigMaps; raise it", ErrCopyRefused)
	case strings.Contains(status.Message, "cannot create resource"):
		return fmt.Errorf("%w, as the controller may not create ConfigMaps; grant it that", ErrCopyRefused)
	default:
		return fmt.Errorf("%w with code %d; have admission allow ConfigMaps with the label %s", ErrCopyRefused, status.Code, configmap.CopyLabel)
	}
}

// checkCopy fails if admission has changed a copy, or something else has its name.
func (c *Client) checkCopy(ctx context.Context, namespace, name string, content configmap.Content) error {
	stored, err := c.getConfigMap(ctx, namespace, name)
	if stored != nil && configmap.NewCopy(stored).Content != content {
		return fmt.Errorf("%w: ConfigMap %s is not as rollcall made it; delete it, and have admission leave it alone", ErrCopyRefused, name)
	}
	return err
}

// DeleteCopies deletes those of some copies that no pod uses, whoever owns that pod by now, and returns the others.
func (c *Client) DeleteCopies(ctx context.Context, namespace string, names []string) (inUse []string, _ error) {
	unused := sets.New(names...)
	const pageSize = 500
	for options := (metav1.ListOptions{LabelSelector: cluster.ConfigLabel, Limit: pageSize}); ; {
		pods, err := c.Typed.CoreV1().Pods(namespace).List(ctx, options)
		if err != nil {
			return names, err
		}
		for i := range pods.Items {
			for name := range configmap.UsesOf(&pods.Items[i].Spec) {
				if unused.Has(name) {
					inUse = append(inUse, name)
					unused.Delete(name)
				}
			}
		}
		if options.Continue = pods.Continue; options.Continue == "" || len(unused) == 0 {
			break
		}
	}
	for name := range unused {
		if err := client.IgnoreNotFound(c.Typed.CoreV1().ConfigMaps(namespace).Delete(ctx, name, metav1.DeleteOptions{})); err != nil {
			return names, err
		}
	}
	return inUse, nil
}
