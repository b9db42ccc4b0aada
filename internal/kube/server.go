package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// CheckServer fails unless an API server answers, and accepts the credentials.
func (c *Client) CheckServer(ctx context.Context) error {
	request := c.Typed.Discovery().RESTClient().Get().AbsPath("/version")
	body, err := request.Do(ctx).Raw()
	var info version.Info
	if apierrors.IsNotFound(err) || (err == nil && (json.Unmarshal(body, &info) != nil || info.GitVersion == "")) {
		return fmt.Errorf("the server at %s://%s is no Kubernetes API server; check the address in the kubeconfig", request.URL().Scheme, request.URL().Host)
	}
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// Serves reports whether a CRD is installed. It asks discovery, which needs no RBAC permission.
func (c *Client) Serves(ctx context.Context, wanted schema.GroupVersionResource) (bool, error) {
	var list metav1.APIResourceList
	err := c.Typed.Discovery().RESTClient().Get().AbsPath("/apis", wanted.GroupVersion().String()).Do(ctx).Into(&list)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return slices.ContainsFunc(list.APIResources, func(resource metav1.APIResource) bool { return resource.Name == wanted.Resource }), err
}
