// Package kube is rollcall's API client. It makes the writes that the planner decides on: to pods, nodes,
// ControllerRevisions and statuses.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"rollcall.dev/rollcall/internal/plan/work"
)

// FieldManager is the name under which the API server records rollcall's writes.
const FieldManager = "rollcall"

// Client is a connection to an API server.
type Client struct {
	// Typed uses protobuf. Objects that hold a pod template go through Dynamic, which preserves unknown fields.
	Typed   kubernetes.Interface
	Dynamic dynamic.Interface
	// Metadata is for watching objects whose content is not to be held.
	Metadata metadata.Interface
	// LeanPods is for watching all pods. Pods from its watches have only the fields that cluster.UnmarshalLeanPod decodes.
	LeanPods typedcorev1.PodInterface
}

// NewClient returns a client whose typed and dynamic requests share the config's rate limit.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = FieldManager
	if config.QPS > 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(config.QPS, config.Burst)
	}
	untyped, errDynamic := dynamic.NewForConfig(config)
	metadataOnly, errMetadata := metadata.NewForConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("set up the API client: %w", err)
	}
	typed, errTyped := kubernetes.NewForConfigAndClient(config, connection)
	leanPods, errLean := newLeanPods(config, connection)
	if err := cmp.Or(errDynamic, errMetadata, errTyped, errLean); err != nil {
		return nil, fmt.Errorf("set up the API client: %w", err)
	}
	return &Client{Typed: typed, Dynamic: untyped, Metadata: metadataOnly, LeanPods: leanPods}, nil
}

// OutcomeOf classifies a write's error. Only a 4xx status proves that the write had no effect.
func OutcomeOf(err error) work.Outcome {
	var status apierrors.APIStatus
	switch {
	case err == nil:
		return work.Landed
	case errors.Is(err, ErrGone) || errors.Is(err, ErrNodeChanged) || apierrors.IsAlreadyExists(err):
		return work.Overtaken
	case errors.Is(err, ErrStale):
		return work.Stale
	case errors.As(err, &status) && status.Status().Code >= http.StatusBadRequest && status.Status().Code < http.StatusInternalServerError:
		return work.Refused
	default:
		return work.Uncertain
	}
}
