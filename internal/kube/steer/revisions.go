package steer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/text"
)

// HashOf returns the hash of a revision that is given by its hash, or by its number in `kubectl rollout history`.
func (r *Request) HashOf(ctx context.Context, client *kube.Client, given string) (string, error) {
	number, err := strconv.ParseInt(given, 10, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return given, nil
	}
	current, err := r.readCurrent(ctx, client)
	if err != nil {
		return "", err
	}
	// A hash can consist of digits alone.
	if status := &current.policy.Status; given == status.StableRevision || given == status.TargetRevision || slices.Contains(status.FormerRevisions, given) {
		return given, nil
	}
	ds := current.ds
	list, err := client.Typed.AppsV1().ControllerRevisions(ds.Namespace).List(ctx, metav1.ListOptions{LabelSelector: ds.Selector.String()})
	if err != nil {
		return "", r.explainForbidden(err, "list controllerrevisions, unless it is given a hash,")
	}
	for i := range list.Items {
		if stored := revision.NewStored(&list.Items[i]); stored.Owner == ds.UID && stored.Number == number {
			return stored.Hash(), nil
		}
	}
	return "", r.refuse(fmt.Errorf("it has no revision %s; %s lists them", given, text.Inline(ds.Commands().Kubectl("rollout history"))))
}
