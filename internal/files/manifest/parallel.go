package manifest

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// batchBytes is how much of a long JSON list one goroutine decodes at a time.
const batchBytes = 1 << 20

// WalkParallel is Walk for large input. decode may run concurrently and more
// than once for an object, so it must have no effects and keep no Object or
// Document. keep gets each result once, in order, on the calling goroutine.
func WalkParallel[T any](in Input, decode func(*Object) (T, error), keep func(T)) error {
	return eachFile(in, func(f *file) error {
		if err := peel(f, decode, keep); err != nil {
			return err
		}
		return f.walk(func(o *Object) error {
			result, err := decode(o)
			if err == nil {
				keep(result)
			}
			return err
		})
	})
}

// batch is a run of items, made into a JSON array.
type batch[T any] struct {
	text    []byte
	done    chan struct{}
	ok      bool
	lines   int
	results []T
}

func (b *batch[T]) run(list *metav1.TypeMeta, decode func(*Object) (T, error)) {
	defer close(b.done)
	doc := document{source: span{text: b.text}, json: b.text, outer: list}
	used, err := doc.walk(func(o *Object) error {
		result, err := decode(o)
		b.results = append(b.results, result)
		return err
	})
	b.ok, b.lines = err == nil && used == len(b.text), bytes.Count(b.text, []byte("\n"))
}

// peel streams the leading items out of a file that starts with an indented
// JSON list, so that they are decoded in parallel and never all in memory.
//
// Where an item ends is guessed from the indentation, and proven by the batch
// parsing. From the first batch that fails, for whatever reason, the text is
// left in f for the ordinary walk, which alone reports faults.
func peel[T any](f *file, decode func(*Object) (T, error), keep func(T)) error {
	list, start, separator := openList(f.text)
	if separator == nil {
		return nil
	}
	head, pending := f.text[:start], slices.Clone(f.text[start:])
	var queue []*batch[T]
	var spare []byte
	// take keeps the results of the oldest batch, if it parsed.
	take := func() bool {
		b := queue[0]
		if <-b.done; !b.ok {
			return false
		}
		for _, result := range b.results {
			keep(result)
		}
		f.line += b.lines
		queue, spare = queue[1:], b.text
		return true
	}

	var readErr error
	for readErr == nil && (len(queue) < 2*runtime.GOMAXPROCS(0) || take()) {
		text := append(append(slices.Grow(spare[:0], 2*batchBytes), '['), pending...)
		text, spare = slices.Grow(text, batchBytes), nil
		var n int
		n, readErr = io.ReadFull(f.rest, text[len(text):len(text)+batchBytes])
		text = text[:len(text)+n]
		f.size -= int64(n)
		end := bytes.LastIndex(text, separator)
		if end < 0 {
			pending = text[1:]
			break
		}
		pending = append(pending[:0], text[end+len("},"):]...)
		b := &batch[T]{text: append(text[:end], "}]"...), done: make(chan struct{})}
		queue = append(queue, b)
		go b.run(&list, decode)
	}
	for len(queue) > 0 && take() {
		continue
	}

	f.text = head
	for _, b := range queue {
		<-b.done
		f.text = append(append(f.text, b.text[1:len(b.text)-1]...), ',')
	}
	f.text = append(f.text, pending...)
	if readErr != nil && !errors.Is(readErr, io.EOF) && !errors.Is(readErr, io.ErrUnexpectedEOF) {
		return unreadable(f.file, readErr)
	}
	return nil
}

// openList recognises the start of an indented JSON list. It gives the list's
// type so far, the offset after its "[", and the text between two items.
func openList(text []byte) (list metav1.TypeMeta, start int, separator []byte) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	for decoder.StackDepth() != 2 || decoder.StackPointer() != "/items" {
		if _, err := decoder.ReadToken(); err != nil || decoder.StackDepth() == 0 {
			return list, 0, nil
		}
	}
	start = int(decoder.InputOffset())
	list = (&document{json: text, ahead: new(jsontext.Decoder)}).header(0, "items").TypeMeta
	indent, _, _ := bytes.Cut(text[start:], []byte("{"))
	isList := list.Kind == "" || bytes.HasSuffix([]byte(list.Kind), []byte("List"))
	if !isList || text[start-1] != '[' || !bytes.Contains(indent, []byte("\n")) || len(bytes.TrimSpace(indent)) > 0 {
		return list, 0, nil
	}
	return list, start, slices.Concat([]byte("},"), indent, []byte("{"))
}
