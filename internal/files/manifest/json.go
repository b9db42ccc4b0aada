package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonWalker finds the objects in one JSON value, in one pass. It holds one item of a list in memory at a time.
type jsonWalker struct {
	*jsontext.Decoder

	stream *stream
	taken  int   // how much of the decoder's input has been taken from stream
	yaml   *span // the YAML document that the JSON was converted from, if any
}

// walkJSON takes one JSON value from s and visits its objects, with lists opened up.
func walkJSON(s *stream, yaml *span, visit visitor) error {
	w := &jsonWalker{Decoder: jsontext.NewDecoder(io.MultiReader(bytes.NewReader(s.text), s)), stream: s, yaml: yaml}
	read := w.object
	if w.PeekKind() == '[' {
		read = w.array
	}
	err := read(visit)
	if s.failure != nil && errors.Is(err, s.failure) {
		return s.failure // which the decoder has wrapped
	}
	if syntax, ok := err.(*jsontext.SyntacticError); ok { //nolint:errorlint // One that visit has wrapped is already explained.
		if yaml != nil {
			return yamlSyntaxError(*yaml, syntax.Err)
		}
		s.take(min(max(int(syntax.ByteOffset)-w.taken, 0), len(s.text)))
		return jsonSyntaxError(s.span, syntax)
	}
	w.take(0)
	return err
}

// take takes the text that the decoder has consumed since the last call, but for its last few bytes.
func (w *jsonWalker) take(leave int) span {
	taken := w.stream.take(int(w.InputOffset()) - leave - w.taken)
	w.taken += len(taken.text)
	return taken
}

// origin describes the value that starts with the last n bytes that the decoder has consumed.
func (w *jsonWalker) origin(n int) origin {
	w.take(n)
	if w.yaml != nil {
		return origin{*w.yaml, w.StackPointer()}
	}
	return origin{source: span{file: w.stream.file, line: w.stream.line}}
}

func (w *jsonWalker) array(visit visitor) error {
	_, err := w.ReadToken()
	for err == nil && w.PeekKind() != ']' {
		err = w.object(visit)
	}
	if err == nil {
		_, err = w.ReadToken()
	}
	return err
}

// object visits the next value, or its items if it is a list. It skips null and {}, which templates leave behind.
func (w *jsonWalker) object(visit visitor) error {
	if w.PeekKind() != '{' {
		value, err := w.ReadValue()
		if err != nil || value.Kind() == 'n' {
			return err
		}
		return w.origin(len(value)).refusal("expected a Kubernetes object, found "+excerpt(strings.Trim(string(value), `"`)),
			"pass YAML or JSON, such as the output of kubectl get -o yaml")
	}
	if _, err := w.ReadToken(); err != nil {
		return err
	}
	o := &Object{origin: w.origin(len("{"))}
	items := &listItems{list: o, visit: visit}
	empty := w.PeekKind() == '}'
	for w.PeekKind() != '}' {
		if err := w.field(o, items); err != nil {
			return err
		}
	}
	if _, err := w.ReadToken(); err != nil || empty {
		return err
	}
	if items.present || o.isList() {
		return items.finish()
	}
	taken := w.take(0)
	if o.json = taken.text; w.yaml == nil {
		o.source = taken
	}
	return visit(o)
}

// field reads the next top-level field of o.
func (w *jsonWalker) field(o *Object, items *listItems) error {
	token, err := w.ReadToken()
	if err != nil {
		return err
	}
	switch name, next := token.String(), w.PeekKind(); {
	case name == "kind" && next == '"':
		token, err = w.ReadToken()
		o.Kind = token.String()
		return err
	case name == "apiVersion" && next == '"':
		token, err = w.ReadToken()
		o.APIVersion = token.String()
		return err
	case name == "items" && (o.Kind == "" || o.isList()):
		items.present = true
		if next == '[' {
			return w.array(items.add)
		}
		if next != 'n' && next != jsontext.KindInvalid {
			return o.refusal("items is not a list", `start each item with "- "`)
		}
	}
	_, err = w.ReadValue() // faster than SkipValue
	return err
}

// listItems visits the items of a list. Those of a typed list, such as a PodList, have no kind of their own, and wait
// for the list's kind if that comes after them.
type listItems struct {
	list    *Object
	visit   visitor
	present bool // the list has an items field
	waiting []*Object
	// size estimates the memory that the waiting items hold.
	size int
}

func (l *listItems) add(item *Object) error {
	if item.inherit(l.list.TypeMeta); item.Kind != "" && item.APIVersion != "" && len(l.waiting) == 0 {
		return l.visit(item)
	}
	l.waiting = append(l.waiting, item)
	if l.size += 2*len(item.json) + 512; l.size > maxWaitingBytes {
		return item.refusal(fmt.Sprintf("past the limit of %d MiB for items that wait for their list's kind", maxWaitingBytes>>20), "dump with kubectl get -o json")
	}
	return nil
}

// finish is called at the end of the list.
func (l *listItems) finish() error {
	switch {
	case !l.list.isList():
		return l.list.refusal("the list has no kind, which kubectl prints last: the file looks cut off", fixCutOff)
	case !l.present && !strings.Contains(l.list.APIVersion, "."): // a custom kind may merely end in List
		return l.list.refusal("the list has no items field", "check its spelling, and that the file is whole")
	}
	return l.visitWaiting()
}

func (l *listItems) visitWaiting() error {
	for _, item := range l.waiting {
		item.inherit(l.list.TypeMeta)
		if err := l.visit(item); err != nil {
			return err
		}
	}
	return nil
}
