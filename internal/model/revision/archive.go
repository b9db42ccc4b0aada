package revision

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// ArchiveLabel marks the ControllerRevision that holds a DaemonSet's past rollouts. Its value is KeptKey of the DaemonSet's name.
// Like what is kept, it has no owner. No decision about pods reads it.
const ArchiveLabel = "rollcall.dev/history"

// NewArchive returns the write of such a ControllerRevision. Their data cannot change, so the one with the highest number counts.
func NewArchive(daemonSet types.NamespacedName, number int64, data []byte) Change {
	key := KeptKey(daemonSet.Name)
	return Change{Op: Copy, Object: &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   daemonSet.Namespace,
			Name:        objectName(daemonSet.Name, fmt.Sprintf("history-%d-%s", number, key[:5])),
			Labels:      map[string]string{ArchiveLabel: key},
			Annotations: map[string]string{keptForAnnotation: daemonSet.Name},
		},
		Data:     runtime.RawExtension{Raw: data},
		Revision: number,
	}}
}

// Data returns the stored bytes.
func (s *Stored) Data() []byte { return []byte(s.data) }
