package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// document is one JSON value, as written or as converted from YAML. One
// decoder passes over it once; each object's kind is found by looking ahead.
type document struct {
	source   span
	json     []byte // may go on after the value
	fromYAML bool
	// outer is the list that these items were split from, if any.
	outer *metav1.TypeMeta

	decoder, ahead *jsontext.Decoder
}

// walk visits the document's objects and gives the number of bytes read.
func (d *document) walk(visit func(*Object) error) (int, error) {
	d.decoder = jsontext.NewDecoder(bytes.NewBuffer(d.json))
	d.ahead = new(jsontext.Decoder)
	var err error
	if d.decoder.PeekKind() == '[' {
		list := list{known: true}
		if d.outer != nil {
			list.TypeMeta = *d.outer
		}
		err = d.items(&list, visit)
	} else {
		err = d.value(&list{known: true}, visit)
	}
	if _, ok := errors.AsType[*Error](err); !ok {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			err = d.syntaxError(syntax)
		}
	}
	return int(d.decoder.InputOffset()), err
}

// list is what an object's container says about it.
type list struct {
	metav1.TypeMeta
	// known is false while the list's kind lies ahead, after its items.
	known        bool
	start, depth int
}

func (l *list) itemKind() string { return strings.TrimSuffix(l.Kind, "List") }

// next gives the offset of the value that the decoder reads next.
func (d *document) next() int {
	rest := d.json[d.decoder.InputOffset():]
	return len(d.json) - len(bytes.TrimLeft(rest, ", \t\r\n"))
}

func (d *document) value(in *list, visit func(*Object) error) error {
	object := &Object{document: d, start: d.next()}
	if d.decoder.PeekKind() != '{' {
		value, err := d.decoder.ReadValue()
		if err != nil || value.Kind() == 'n' {
			return err
		}
		return object.refusal("expected a Kubernetes object, found "+excerpt(strings.Trim(string(value), `"`)),
			"pass YAML or JSON, such as the output of kubectl get -o yaml")
	}

	stopAt := []string{"items"}
	if in.itemKind() != "" {
		stopAt = append(stopAt, "metadata") // such items seldom have a kind: do not search all of each
	}
	header := d.header(object.start, stopAt...)
	if header.stoppedAt == "items" || strings.HasSuffix(header.Kind, "List") {
		if in.depth >= maxListDepth {
			return object.refusal(fmt.Sprintf("lists are nested deeper than the limit of %d", maxListDepth), "put the objects in one list")
		}
		return d.list(&list{header.TypeMeta, header.stoppedAt == "", object.start, in.depth + 1}, object, visit)
	}

	object.TypeMeta = header.TypeMeta
	if object.Kind == "" || object.APIVersion == "" {
		d.identify(in)
		if object.Kind == "" {
			object.Kind = in.itemKind()
		}
		if object.APIVersion == "" && object.Kind == in.itemKind() {
			object.APIVersion = in.APIVersion
		}
	}
	if object.Kind == "" || object.APIVersion == "" {
		if err := d.decoder.SkipValue(); err != nil || header.members == 0 {
			return err
		}
		return d.untyped(object, in)
	}
	if err := visit(object); err != nil || object.decoded {
		return err
	}
	return d.decoder.SkipValue()
}

// untyped explains an object that lacks its kind or apiVersion.
func (d *document) untyped(object *Object, in *list) error {
	if in.depth > 0 && in.Kind == "" {
		// JSON that breaks off says so itself.
		for d.decoder.StackDepth() > 0 {
			if _, err := d.decoder.ReadToken(); err != nil {
				return err
			}
		}
		return listWithoutKind(d.placeOf(in.start, nil))
	}
	missing := "kind"
	if object.Kind != "" {
		missing = "apiVersion"
	}
	return object.refusal("the object has no "+missing,
		"check the spelling of apiVersion and kind, and that the file is whole and is a Kubernetes manifest")
}

func listWithoutKind(place Place) error {
	return &Error{Place: place, Cause: "the list has no kind, which kubectl prints last: the file looks cut off", Fix: fixCutOff}
}

func (d *document) identify(l *list) {
	if !l.known {
		l.TypeMeta, l.known = d.header(l.start).TypeMeta, true
	}
}

func (d *document) list(l *list, object *Object, visit func(*Object) error) error {
	if _, err := d.decoder.ReadToken(); err != nil {
		return err
	}
	hasKind, hasItems := false, false
	for d.decoder.PeekKind() != '}' {
		name, err := d.decoder.ReadToken()
		if err != nil {
			return err
		}
		key := name.String()
		hasItems = hasItems || key == "items"
		switch kind := d.decoder.PeekKind(); {
		case key == "items" && kind == '[':
			err = d.items(l, visit)
		case key == "items" && kind != 'n' && kind != 0:
			return object.refusal("items is not a list", `start each item with "- "`)
		case key == "kind" && kind == '"':
			name, err = d.decoder.ReadToken()
			hasKind = err == nil && strings.HasSuffix(name.String(), "List")
		default:
			err = d.decoder.SkipValue()
		}
		if err != nil {
			return err
		}
	}
	if _, err := d.decoder.ReadToken(); err != nil {
		return err
	}
	switch {
	case !hasKind:
		return listWithoutKind(object.Place())
	case !hasItems && !strings.Contains(l.APIVersion, "."): // a custom kind may merely end in List
		return object.refusal("the list has no items field", "check its spelling, and that the file is whole")
	}
	return nil
}

func (d *document) items(l *list, visit func(*Object) error) error {
	if _, err := d.decoder.ReadToken(); err != nil {
		return err
	}
	for d.decoder.PeekKind() != ']' {
		if err := d.value(l, visit); err != nil {
			return err
		}
	}
	_, err := d.decoder.ReadToken()
	return err
}

type header struct {
	metav1.TypeMeta
	members   int
	stoppedAt string
}

// header reads the object at start until it has its type or meets one of the
// keys. It leaves syntax errors for the main decoder to find.
func (d *document) header(start int, stopAt ...string) (h header) {
	d.ahead.Reset(bytes.NewBuffer(d.json[start:]), jsontext.AllowDuplicateNames(true))
	_, err := d.ahead.ReadToken()
	for err == nil && (h.Kind == "" || h.APIVersion == "") && d.ahead.PeekKind() == '"' {
		var token jsontext.Token
		if token, err = d.ahead.ReadToken(); err != nil {
			break
		}
		key := token.String()
		h.members++
		if slices.Contains(stopAt, key) {
			h.stoppedAt = key
			break
		}
		if key != "kind" && key != "apiVersion" || d.ahead.PeekKind() != '"' {
			err = d.ahead.SkipValue()
			continue
		}
		if token, err = d.ahead.ReadToken(); err == nil && key == "kind" {
			h.Kind = token.String()
		} else if err == nil {
			h.APIVersion = token.String()
		}
	}
	return h
}

func (d *document) syntaxError(err *jsontext.SyntacticError) error {
	refusal := &Error{Place: d.source.placeAt(0), Err: err}
	rest := d.json[min(int(err.ByteOffset), len(d.json)):]
	if !d.fromYAML {
		refusal.Place = d.source.placeAt(int(err.ByteOffset))
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		refusal.Cause, refusal.Fix = "the file is cut off in the middle of a JSON value", fixCutOff
	case errors.Is(err, jsontext.ErrDuplicateName):
		refusal.Cause, refusal.Fix = "duplicate key "+excerpt(err.JSONPointer.LastToken()), "keep one of the two"
	case strings.Contains(err.Err.Error(), "max depth"):
		return tooDeep(refusal.Place)
	case bytes.HasPrefix(rest, []byte("{{")) || bytes.HasPrefix(d.json[max(len(d.json)-len(rest)-1, 0):], []byte("{{")):
		return unrendered(refusal.Place, string(firstLine(rest)))
	default:
		refusal.Cause = fmt.Sprintf("invalid JSON: %v, at %s", err.Err, lineExcerpt(string(firstLine(rest[:min(len(rest), 100)]))))
		refusal.Fix = "correct it, or dump it again without other output mixed in"
	}
	return refusal
}

func tooDeep(place Place) error {
	return &Error{Place: place, Cause: fmt.Sprintf("nested deeper than the limit of %d levels", maxDepth), Fix: "check that this is the right file"}
}

// placeOf finds a field of the object at start, or else the nearest field
// above it that exists. It reads the source again, so it is for messages.
func (d *document) placeOf(start int, path Path) Place {
	if d.fromYAML {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(d.json))
		for int(decoder.InputOffset()) <= start {
			if _, err := decoder.ReadToken(); err != nil {
				break
			}
		}
		return yamlPlace(d.source, append(slices.Collect(decoder.StackPointer().Tokens()), path...))
	}
	var want jsontext.Pointer
	for _, step := range path {
		want = want.AppendToken(step)
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(d.json[start:]))
	var best jsontext.Pointer
	offset := 0
	for best != want {
		if _, err := decoder.ReadToken(); err != nil || decoder.StackDepth() == 0 {
			break
		}
		if at := decoder.StackPointer(); len(at) > len(best) && at.Contains(want) {
			best, offset = at, int(decoder.InputOffset())
		}
	}
	return d.source.placeAt(start + offset)
}
