package kube

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// MayAdopt GETs the DaemonSet, and reports whether it still exists and is not being deleted. Its pods may have been
// orphaned by a deletion that the cache has not shown yet, and adopting them would get them garbage-collected.
func (c *Client) MayAdopt(ctx context.Context, ds *cluster.DaemonSet) (bool, error) {
	fresh, err := c.Typed.AppsV1().DaemonSets(ds.Namespace).Get(ctx, ds.Name, metav1.GetOptions{})
	if err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return fresh.UID == ds.UID && fresh.DeletionTimestamp == nil, nil
}

// patch is a strategic merge patch. It includes the UID, so it fails on another object of the same name.
type patch struct {
	Metadata patchMeta `json:"metadata"`
	Revision int64     `json:"revision,omitempty"`
}

type patchMeta struct {
	UID    types.UID         `json:"uid"`
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations with a nil value are removed.
	Annotations map[string]*string `json:"annotations,omitempty"`
	Owners      []ownerPatch       `json:"ownerReferences,omitempty"`
}

type ownerPatch struct {
	*metav1.OwnerReference

	UID       types.UID `json:"uid"`
	Directive string    `json:"$patch,omitempty"`
}

func adoptPatch(ds *cluster.DaemonSet, object types.UID) patch {
	owner := ds.OwnerReference()
	return patch{Metadata: patchMeta{UID: object, Owners: []ownerPatch{{OwnerReference: &owner, UID: ds.UID}}}}
}

func releasePatch(ds *cluster.DaemonSet, object types.UID) patch {
	return patch{Metadata: patchMeta{UID: object, Owners: []ownerPatch{{UID: ds.UID, Directive: "delete"}}}}
}

func markPatch(pod *cluster.Pod, value *string) patch {
	return patch{Metadata: patchMeta{UID: pod.UID, Annotations: map[string]*string{cluster.GuardAnnotation: value}}}
}

func (p patch) json() []byte {
	data, _ := json.Marshal(p) // Strings, maps of them and numbers always encode.
	return data
}
