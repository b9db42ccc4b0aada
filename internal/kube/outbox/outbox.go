// Package outbox stores the notifications' outbox in a ConfigMap of the Lease's namespace. It has no address and no credential.
package outbox

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"

	"rollcall.dev/rollcall/internal/analysis/notice"
	"rollcall.dev/rollcall/internal/kube"
)

const (
	// Name is the ConfigMap's.
	Name = "rollcall-notifications"
	// MaxSize leaves room for the rest of the ConfigMap.
	MaxSize = 900 << 10

	key = "outbox.json.gz"
	// testAnnotation asks the controller for a test message, and has its ID.
	testAnnotation = "rollcall.dev/test-notification"
	maxUnpacked    = 64 << 20
)

// Stored is the ConfigMap as it was read or written. The zero value stands for none.
type Stored struct {
	meta metav1.ObjectMeta
	data []byte
}

// Version is the ConfigMap's resourceVersion.
func (s Stored) Version() string { return s.meta.ResourceVersion }

// Test returns the ID of the latest test that was asked for.
func (s Stored) Test() string { return s.meta.Annotations[testAnnotation] }

// Outbox decodes the content.
func (s Stored) Outbox() (*notice.Outbox, error) {
	var o notice.Outbox
	reader, err := gzip.NewReader(bytes.NewReader(s.data))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(reader, maxUnpacked)).Decode(&o)
	}
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s cannot be read: %w", Name, err)
	}
	return &o, nil
}

// Pack compresses an outbox's JSON.
func Pack(encoded []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	// A buffer takes every write.
	_, _ = writer.Write(encoded)
	_ = writer.Close()
	return packed.Bytes()
}

// Store reads and writes the ConfigMap of one namespace.
type Store struct{ ConfigMaps typed.ConfigMapInterface }

func stored(object *corev1.ConfigMap, err error) (Stored, error) {
	if err != nil {
		return Stored{}, err
	}
	return Stored{object.ObjectMeta, object.BinaryData[key]}, nil
}

// Get reads the ConfigMap.
func (s Store) Get(ctx context.Context) (Stored, error) {
	return stored(s.ConfigMaps.Get(ctx, Name, metav1.GetOptions{}))
}

// Put writes what Pack has returned, unless the ConfigMap has changed since it was last seen.
func (s Store) Put(ctx context.Context, last Stored, packed []byte) (Stored, error) {
	object := &corev1.ConfigMap{ObjectMeta: last.meta, BinaryData: map[string][]byte{key: packed}}
	if last.Version() != "" {
		return stored(s.ConfigMaps.Update(ctx, object, metav1.UpdateOptions{FieldManager: kube.FieldManager}))
	}
	object.Name, object.Labels = Name, map[string]string{"app.kubernetes.io/managed-by": kube.FieldManager}
	return stored(s.ConfigMaps.Create(ctx, object, metav1.CreateOptions{FieldManager: kube.FieldManager}))
}

// ClusterUID returns that of the namespace kube-system, or "". It lists, as the controller may get no namespace.
func ClusterUID(ctx context.Context, client kubernetes.Interface) string {
	list, err := client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + metav1.NamespaceSystem})
	if err != nil || len(list.Items) == 0 {
		return ""
	}
	return string(list.Items[0].UID)
}

// AskForTest has the controller send a test message with that ID to every receiver.
func (s Store) AskForTest(ctx context.Context, id string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, testAnnotation, id)
	_, err := s.ConfigMaps.Patch(ctx, Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
	return err
}
