package kube

import (
	"bytes"
	"net/http"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/internal/model/cluster"
)

func newLeanPods(config *rest.Config, connection *http.Client) (typedcorev1.PodInterface, error) {
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = leanCodecs{scheme.Codecs.WithoutConversion()}
	client, err := rest.RESTClientForConfigAndClient(config, connection)
	if err != nil {
		return nil, err
	}
	return typedcorev1.New(client).Pods(metav1.NamespaceAll), nil
}

// leanCodecs are client-go's codecs, with a leanSerializer for protobuf.
type leanCodecs struct{ runtime.NegotiatedSerializer }

func (c leanCodecs) SupportedMediaTypes() []runtime.SerializerInfo {
	media := slices.Clone(c.NegotiatedSerializer.SupportedMediaTypes())
	for i, medium := range media {
		if medium.MediaType == runtime.ContentTypeProtobuf {
			media[i].Serializer = leanSerializer{medium.Serializer}
		}
	}
	return media
}

// protobufPrefix begins each object in Kubernetes' protobuf encoding. A runtime.Unknown follows, with the object in its Raw.
var protobufPrefix = []byte("k8s\x00")

// envelopes are reused for their Raw, which would otherwise be a tenth of all that a rollout allocates.
var envelopes = sync.Pool{New: func() any { return &runtime.Unknown{} }}

// leanSerializer decodes the pods of watch events with cluster.UnmarshalLeanPod, and other objects in full.
type leanSerializer struct{ runtime.Serializer }

func (s leanSerializer) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if message, ok := bytes.CutPrefix(data, protobufPrefix); ok && into == nil {
		envelope, _ := envelopes.Get().(*runtime.Unknown)
		defer envelopes.Put(envelope)
		*envelope = runtime.Unknown{Raw: envelope.Raw[:0]}
		if kind := new(corev1.SchemeGroupVersion.WithKind("Pod")); envelope.Unmarshal(message) == nil && envelope.GroupVersionKind() == *kind {
			pod, err := cluster.UnmarshalLeanPod(envelope.Raw)
			if err != nil {
				return nil, kind, err
			}
			return pod, kind, nil
		}
	}
	return s.Serializer.Decode(data, defaults, into)
}
