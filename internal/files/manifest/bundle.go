package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rollcall.dev/rollcall/internal/text"
)

// bundleWalker reads folders that have other files beside those of objects, as support bundles do. It skips a file that it
// cannot read, unless that shows signs of a wanted kind.
type bundleWalker struct {
	kinds []string
	visit visitor
	// wantedKind matches the field that gives an object or a list one of the kinds.
	wantedKind *regexp.Regexp
	skipped    []string
}

var (
	metadataKey   = regexp.MustCompile(`\bmetadata"?\s*:`)
	apiVersionKey = regexp.MustCompile(`\bapiVersion"?\s*:`)
	itemsKey      = regexp.MustCompile(`(?m)^items:|"items"\s*:`)
	typedListKind = regexp.MustCompile(`\bkind"?\s*:\s*"?\w+List\b`)
)

// walkBundle is Walk for input whose folders may be support bundles. A file that is named by itself must be readable.
func walkBundle(in Input, kinds []string, visit visitor) error {
	w := &bundleWalker{kinds: kinds, visit: visit, wantedKind: regexp.MustCompile(`\bkind"?\s*:\s*["']?(` + strings.Join(kinds, "|") + `)(List)?\b`)}
	err := in.eachFile(func(s *source, f file) error {
		if !s.folder {
			return f.walk(typed(visit))
		}
		if f == s.files[0] {
			w.skipped = append(w.skipped, slices.DeleteFunc(slices.Clone(s.others), func(path string) bool { return !isCompressedName(path) })...)
		}
		return w.walkFile(f)
	})
	if n := len(w.skipped); n > 0 && err == nil {
		in.warn(fmt.Sprintf("skipped %s that could not be read as Kubernetes objects: %s", text.Count(n, "file"), text.FirstFew(slices.Values(w.skipped), n)))
	}
	return err
}

func (w *bundleWalker) walkFile(f file) error {
	var foreign *Object // the first value that is no Kubernetes object
	var visitErr error
	wanted := false
	err := f.walk(func(o *Object) error {
		wanted = wanted || (slices.Contains(w.kinds, o.Kind) && (o.APIVersion != "" || o.has("metadata")))
		if (o.Kind == "" || o.APIVersion == "") && !o.has("metadata") {
			foreign = cmp.Or(foreign, o)
			return nil
		}
		return typed(func(o *Object) error { visitErr = w.visit(o); return visitErr })(o)
	})
	switch {
	case visitErr != nil || errors.Is(err, fs.ErrPermission) || (err != nil && (wanted || w.looksWanted(f.start()))):
		return err
	case foreign != nil && wanted:
		return foreign.checkType()
	case foreign != nil || err != nil || f.size == 0:
		w.skipped = append(w.skipped, f.name)
	}
	return nil
}

// looksWanted judges the start of a file that could not be parsed.
func (w *bundleWalker) looksWanted(start []byte) bool {
	// A kind alone proves nothing, as discovery documents and analyses name kinds too, unless the file begins with it.
	const beginning = 80
	if at := w.wantedKind.FindIndex(start); at != nil && (at[0] < beginning || metadataKey.Match(start)) {
		return true
	}
	// kubectl prints a list's kind last, so a list that is cut off may have been of any kind.
	return apiVersionKey.Match(start) && itemsKey.Match(start) && !typedListKind.Match(start)
}

// has reports whether the object has a top-level field.
func (o *Object) has(field string) bool {
	var fields map[string]jsontext.Value
	return json.Unmarshal(o.json, &fields) == nil && fields[field] != nil
}
