package owners_test

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// tool owns the objects of one manifest.
type tool interface {
	// deliver applies a manifest, prunes what the last one had besides, and waits for so long, if at all. It returns
	// errUnfinished if the tool did apply it, and then did not report a success. It may be called from any goroutine.
	deliver(manifest string, patience time.Duration) error
	// revert is deliver for a manifest that was delivered before.
	revert(manifest string, patience time.Duration) error
	// drift describes how the cluster differs from the manifest, in the tool's eyes.
	drift(manifest string) []string
}

var errUnfinished = errors.New("the tool reported no success")

// pollInterval takes the place of the seconds that Flux and Argo CD let pass between two looks.
const pollInterval = 200 * time.Millisecond

var tools = []struct {
	name string
	open func(*app) tool
}{
	{"Helm3", func(a *app) tool { return openHelm(a, helm3) }},
	{"Helm4", func(a *app) tool { return openHelm(a, helm4) }},
	{"Flux", openFlux},
	{"ArgoCD", openArgo},
}

// inventory is the objects that a tool has applied.
type inventory []*unstructured.Unstructured

// replace takes the next objects, and returns those to be pruned.
func (i *inventory) replace(next []*unstructured.Unstructured) (stale []*unstructured.Unstructured) {
	stale = slices.DeleteFunc(*i, func(old *unstructured.Unstructured) bool {
		return slices.ContainsFunc(next, func(o *unstructured.Unstructured) bool { return sameObject(o, old) })
	})
	*i = slices.Clone(next)
	return stale
}

func sameObject(a, b *unstructured.Unstructured) bool {
	return a.GetKind() == b.GetKind() && a.GetName() == b.GetName()
}

func addLabel(object *unstructured.Unstructured, key, value string) {
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{key: value}))
}
