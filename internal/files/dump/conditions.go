package dump

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/files/manifest"
)

// checkReady refuses a node or pod whose Ready condition is misspelt, as in a dump that was edited. It would read as one that
// has never been ready.
func checkReady(o *manifest.Object, object metav1.Object) error {
	const ready = string(corev1.NodeReady)
	var types []string
	switch object := object.(type) {
	case *corev1.Node:
		for _, condition := range object.Status.Conditions {
			types = append(types, string(condition.Type))
		}
	case *corev1.Pod:
		for _, condition := range object.Status.Conditions {
			types = append(types, string(condition.Type))
		}
	}
	if slices.Contains(types, ready) {
		return nil
	}
	i := slices.IndexFunc(types, func(name string) bool {
		return strings.EqualFold(strings.TrimFunc(norm.NFKC.String(name), func(r rune) bool { return !unicode.IsLetter(r) }), ready)
	})
	if i < 0 {
		return nil
	}
	doc, err := o.Document()
	if err != nil {
		return err
	}
	return doc.Refuse(manifest.Fault{
		Path: manifest.Path{"status", "conditions", strconv.Itoa(i), "type"}, Cause: fmt.Sprintf("unknown condition %q", types[i]), Fix: `did you mean "Ready"?`,
	})
}
