package cluster

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Meta is the metadata that decides who owns a pod or a revision.
type Meta struct {
	Namespace string
	Name      string
	UID       types.UID
	Labels    map[string]string
	// Owner is the UID of the object's controller; an orphan has none.
	Owner       types.UID
	Terminating bool
}

// NewMeta reduces an object's metadata.
func NewMeta(object *metav1.ObjectMeta) Meta {
	m := Meta{
		Namespace:   object.Namespace,
		Name:        object.Name,
		UID:         object.UID,
		Labels:      object.Labels,
		Terminating: object.DeletionTimestamp != nil,
	}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		m.Owner = owner.UID
	}
	return m
}

// Claim is a DaemonSet's relation to a pod or a revision.
type Claim uint8

// The values of Claim.
const (
	// Foreign objects are neither controlled by the DaemonSet nor adoptable.
	Foreign Claim = iota
	// Owned objects are controlled by the DaemonSet and match its selector.
	Owned
	// Adoptable objects match the selector and have no controller.
	Adoptable
	// Releasable objects are controlled by the DaemonSet but no longer match.
	Releasable
)

// Claim returns the DaemonSet's relation to an object.
func (ds *DaemonSet) Claim(object *Meta) Claim {
	if object.Namespace != ds.Namespace || (object.Owner != "" && object.Owner != ds.UID) {
		return Foreign
	}
	matches := ds.Selector.Matches(labels.Set(object.Labels))
	switch {
	case object.Owner != "" && matches:
		return Owned
	case object.Owner != "":
		return Releasable
	case matches && !object.Terminating:
		return Adoptable
	default:
		return Foreign
	}
}
