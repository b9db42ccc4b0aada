package v1alpha1

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	// maxPlainNames is the size up to which a NameSet is stored for people to read.
	maxPlainNames = 50
	// maxUnpackedBytes is far above the names of the largest cluster.
	maxUnpackedBytes = 32 << 20
)

// NameSet is a set of object names. A large one is packed, to keep a status small.
type NameSet struct {
	// Names holds the set, sorted, while it has at most 50 names.
	// +listType=atomic
	Names []string `json:"names,omitempty"`
	// Packed is the set when it is large: the names, one a line, compressed with gzip.
	Packed []byte `json:"packed,omitempty"`
}

// NewNameSet returns the set of the given names.
func NewNameSet(names ...string) NameSet {
	sorted := slices.Compact(slices.Sorted(slices.Values(names)))
	if len(sorted) <= maxPlainNames {
		return NameSet{Names: sorted}
	}
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	// Writes to memory cannot fail.
	_, _ = io.WriteString(zip, strings.Join(sorted, "\n"))
	_ = zip.Close()
	return NameSet{Packed: packed.Bytes()}
}

// List returns the names, sorted. The caller may change the result.
func (s NameSet) List() ([]string, error) {
	if len(s.Packed) == 0 {
		return slices.Clone(s.Names), nil
	}
	zip, err := gzip.NewReader(bytes.NewReader(s.Packed))
	if err != nil {
		return nil, fmt.Errorf("unpack names: %w", err)
	}
	text, err := io.ReadAll(io.LimitReader(zip, maxUnpackedBytes+1))
	if err != nil {
		return nil, fmt.Errorf("unpack names: %w", err)
	}
	if len(text) > maxUnpackedBytes {
		return nil, fmt.Errorf("unpack names: more than %d bytes", maxUnpackedBytes)
	}
	return slices.Sorted(strings.FieldsSeq(string(text))), nil
}
