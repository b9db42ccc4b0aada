package ledger

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
)

const (
	pagePrefix = "page-"
	// PageSize is the most records in a page: about 80 kB.
	PageSize = 250
)

// Decode reads a page from JSON. With an error, the page holds what could be read of its metadata.
func Decode(data []byte) (*v1alpha1.DeletionLog, error) {
	var page v1alpha1.DeletionLog
	err := json.Unmarshal(data, &page)
	if err == nil && page.Format == v1alpha1.DeletionLogFormat {
		page.ManagedFields = nil
		return &page, nil
	}
	var head struct {
		metav1.ObjectMeta `json:"metadata"`

		Format int32 `json:"format"`
	}
	// Whatever is wrong here is wrong with the whole, and reported.
	_ = json.Unmarshal(data, &head)
	if head.Format > v1alpha1.DeletionLogFormat {
		err = fmt.Errorf("it has format %d, and this release reads format %d; upgrade rollcall", head.Format, v1alpha1.DeletionLogFormat)
	} else if err == nil {
		err = fmt.Errorf("format %d does not exist", head.Format)
	}
	return &v1alpha1.DeletionLog{ObjectMeta: head.ObjectMeta}, fmt.Errorf("DeletionLog %s/%s cannot be read: %w", head.Namespace, head.Name, err)
}

// NewPage returns an empty DeletionLog.
func NewPage(namespace, name string, began time.Time) *v1alpha1.DeletionLog {
	return &v1alpha1.DeletionLog{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.DeletionLogKind.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Format:     v1alpha1.DeletionLogFormat,
		Began:      stamp(began),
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

// stamp rounds a time as storing it does.
func stamp(at time.Time) metav1.Time { return metav1.NewTime(at.Truncate(time.Second)) }

// seen is a set of pods.
type seen map[types.UID]struct{}

// again adds a record's pod, and reports whether it was there already.
func (s seen) again(record v1alpha1.Deletion) bool {
	_, again := s[record.PodUID]
	if record.PodUID != "" {
		s[record.PodUID] = struct{}{}
	}
	return again
}
