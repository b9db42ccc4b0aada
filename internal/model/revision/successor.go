package revision

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/cluster"
)

// successionTime is how long before a DaemonSet's creation the one whose place it takes may have been deleted.
const successionTime = 10 * time.Minute

// TakesPlaceOfDeleted reports whether a DaemonSet follows one of another name in its namespace, going by what is kept of that.
// The other may also have gone since: Helm creates a renamed object before it deletes the old one.
func TakesPlaceOfDeleted(ds *cluster.DaemonSet, stored []*Stored) bool {
	keptFor := map[string][]*Stored{}
	for _, s := range stored {
		if s.KeptFor != "" && s.KeptFor != ds.Name {
			keptFor[s.KeptFor] = append(keptFor[s.KeptFor], s)
		}
	}
	for name, remains := range keptFor {
		kept := KeptOf(types.NamespacedName{Namespace: ds.Namespace, Name: name}, remains)
		if kept.MissingSince == nil || kept.MissingSince.Add(successionTime).Before(ds.Created) {
			continue
		}
		if slices.ContainsFunc(remains, func(s *Stored) bool { return s.Hash() == kept.Stable && sameDaemon(ds, s) }) {
			return true
		}
	}
	return false
}

// sameDaemon reports whether the DaemonSet would select a revision's pods, or runs some version of their first image.
func sameDaemon(ds *cluster.DaemonSet, stored *Stored) bool {
	other, err := stored.Template()
	return err == nil && (ds.Selector.Matches(labels.Set(other.Typed.Labels)) || repositoryOf(other) == repositoryOf(ds.Template))
}

func repositoryOf(template *cluster.Template) string {
	containers := template.Typed.Spec.Containers
	if len(containers) == 0 {
		return ""
	}
	image, _, _ := strings.Cut(containers[0].Image, "@")
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		return image[:colon]
	}
	return image
}
