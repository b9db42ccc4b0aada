package configmap

import (
	"crypto/sha256"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	// CopyLabel marks a copy. Its value is a hash of the DaemonSet's name, which may be too long for a label.
	CopyLabel           = "rollcall.dev/config-copy"
	daemonSetAnnotation = "rollcall.dev/daemonset"
	sourceAnnotation    = "rollcall.dev/copy-of"
	sourceUIDAnnotation = "rollcall.dev/copy-of-uid"
	// maxStem leaves room in a name for what copyName adds.
	maxStem = 200
)

// Copy is an immutable copy of a ConfigMap.
type Copy struct {
	Name string
	// Content is zero if the object is not as rollcall made it. No pod is given such a one.
	Content
}

// Content is what a ConfigMap of some name held at one time.
type Content struct {
	Source string
	Digest Digest
}

func copyKey(daemonSet string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(daemonSet))) }

// CopySelector selects a DaemonSet's copies, in its namespace.
func CopySelector(daemonSet string) string { return CopyLabel + "=" + copyKey(daemonSet) }

// CopiedFor returns the name of the DaemonSet for which a ConfigMap is a copy; empty if it is none.
func CopiedFor(object metav1.Object) string {
	if name := object.GetAnnotations()[daemonSetAnnotation]; object.GetLabels()[CopyLabel] == copyKey(name) {
		return name
	}
	return ""
}

// copyName follows from the content, so that a creation can be repeated. Pods and revisions show the name to people who may not
// read the ConfigMap. They do not know its UID either, and so cannot try guesses against the name.
func copyName(daemonSet, sourceUID string, content Content) string {
	sum := sha256.Sum256(fmt.Appendln(nil, daemonSet, content.Source, sourceUID, content.Digest))
	return fmt.Sprintf("%s-rollcall-%.8x", strings.TrimRight(content.Source[:min(len(content.Source), maxStem)], ".-"), sum)
}

// NewCopyObject returns a DaemonSet's copy of a ConfigMap, which is nil if there is none of that name. The copy has no label,
// annotation or owner of the original's: its tools must neither track nor prune it, and it must outlive whatever a pod can.
func NewCopyObject(daemonSet, source string, original *corev1.ConfigMap) *corev1.ConfigMap {
	if original == nil {
		original = &corev1.ConfigMap{}
	}
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name:        copyName(daemonSet, string(original.UID), Content{source, digestOf(original)}),
			Labels:      map[string]string{CopyLabel: copyKey(daemonSet)},
			Annotations: map[string]string{daemonSetAnnotation: daemonSet, sourceAnnotation: source, sourceUIDAnnotation: string(original.UID)},
		},
		Immutable: new(true), Data: original.Data, BinaryData: original.BinaryData,
	}
}

// NewCopy reduces a ConfigMap that is CopiedFor a DaemonSet.
func NewCopy(object *corev1.ConfigMap) Copy {
	content := Content{Source: object.Annotations[sourceAnnotation], Digest: digestOf(object)}
	if !ptr.Deref(object.Immutable, false) || object.DeletionTimestamp != nil ||
		object.Name != copyName(CopiedFor(object), object.Annotations[sourceUIDAnnotation], content) {
		content = Content{}
	}
	return Copy{Name: object.Name, Content: content}
}
