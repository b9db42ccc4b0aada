package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
)

const (
	pagePrefix = "page-"
	// PageSize is the most records in a page: about 80 kB.
	PageSize = 250
)

// Decode converts a DeletionLog to its type. With an error, the page holds only the object's name and resource version.
func Decode(object *unstructured.Unstructured) (*v1alpha1.DeletionLog, error) {
	var page v1alpha1.DeletionLog
	var err error
	switch format, _, _ := unstructured.NestedInt64(object.Object, "format"); {
	case format > v1alpha1.DeletionLogFormat:
		err = fmt.Errorf("it has format %d, and this release reads format %d; upgrade rollcall", format, v1alpha1.DeletionLogFormat)
	case format < v1alpha1.DeletionLogFormat:
		err = fmt.Errorf("format %d does not exist", format)
	default:
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &page)
	}
	if err != nil {
		meta := metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName(), ResourceVersion: object.GetResourceVersion()}
		return &v1alpha1.DeletionLog{ObjectMeta: meta}, fmt.Errorf("DeletionLog %s/%s cannot be read: %w", meta.Namespace, meta.Name, err)
	}
	page.ManagedFields = nil
	return &page, nil
}

// NewPage returns an empty DeletionLog.
func NewPage(namespace, name string, began time.Time) *v1alpha1.DeletionLog {
	return &v1alpha1.DeletionLog{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.DeletionLogKind.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Format:     v1alpha1.DeletionLogFormat,
		Began:      storedTime(began),
	}
}

// Pages are numbered, so that a creation which is repeated after a lost answer fails instead of storing its records twice.
func pageName(number int) string { return fmt.Sprintf("%s%06d", pagePrefix, number) }

// pageNumber is 0 for a name that no controller gave.
func pageNumber(name string) int {
	digits, ok := strings.CutPrefix(name, pagePrefix)
	if number, err := strconv.ParseUint(digits, 10, 31); ok && err == nil {
		return int(number)
	}
	return 0
}

// ownPages returns the readable pages that a controller made, oldest first.
func ownPages(pages []*v1alpha1.DeletionLog) []*v1alpha1.DeletionLog {
	own := slices.DeleteFunc(slices.Clone(pages), func(page *v1alpha1.DeletionLog) bool {
		return page.Format != v1alpha1.DeletionLogFormat || pageNumber(page.Name) == 0
	})
	slices.SortFunc(own, func(a, b *v1alpha1.DeletionLog) int { return cmp.Compare(pageNumber(a.Name), pageNumber(b.Name)) })
	return own
}

// storedTime rounds a time as storing it does.
func storedTime(at time.Time) metav1.Time { return metav1.NewTime(at.Truncate(time.Second)) }

// podSet holds the pods that have a record.
type podSet map[types.UID]struct{}

// repeats adds a record's pod, and reports whether the set had it already.
func (s podSet) repeats(record v1alpha1.Deletion) bool {
	_, repeated := s[record.PodUID]
	if record.PodUID != "" {
		s[record.PodUID] = struct{}{}
	}
	return repeated
}
