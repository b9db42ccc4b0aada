package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"sync"

	yamlnode "go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// splitBytes is the size from which a YAML list is parsed item by item, to
// bound memory. An alias then reaches no anchor in another item.
const splitBytes = 2 << 20

func walkYAML(s span, visit func(*Object) error) error {
	if len(s.text) > splitBytes {
		if frame, items := splitItems(s); len(items) > 0 {
			return walkItems(frame, items, visit)
		}
	}
	doc, err := convert(s)
	if err == nil {
		_, err = doc.walk(visit)
	}
	return err
}

// splitItems takes the entries of a top-level `items:` block out of a
// document. The frame is what remains, with the same line numbers.
func splitItems(s span) (frame span, items []span) {
	frame = span{file: s.file, line: s.line}
	var dash []byte // how an item starts, indentation included
	inside, offset, number := false, 0, s.line
	for line := range bytes.Lines(s.text) {
		content := bytes.TrimLeft(line, " ")
		indent := len(line) - len(content)
		empty := len(bytes.TrimSpace(content)) == 0 || content[0] == '#'
		entry := len(content) > 1 && content[0] == '-' && content[1] <= ' '
		if inside && dash == nil && entry {
			dash = line[:indent+1]
		}
		switch {
		case inside && entry && bytes.HasPrefix(line, dash):
			items = append(items, span{s.file, s.text[offset : offset+len(line)], number})
			frame.text = append(frame.text, '\n')
		case inside && dash != nil && (empty || indent >= len(dash)):
			last := &items[len(items)-1]
			last.text = last.text[:len(last.text)+len(line)]
			frame.text = append(frame.text, '\n')
		default:
			if !empty {
				inside, dash = string(bytes.TrimRight(line, " \r\n")) == "items:", nil
			}
			frame.text = append(frame.text, line...)
		}
		offset += len(line)
		number++
	}
	return frame, items
}

func walkItems(frame span, items []span, visit func(*Object) error) error {
	outer, err := convert(frame)
	if err != nil {
		return err
	}
	if _, err := outer.walk(visit); err != nil {
		return err
	}
	list := outer.header(0).TypeMeta
	for batch := range slices.Chunk(items, 16*runtime.GOMAXPROCS(0)) {
		docs, errs := make([]*document, len(batch)), make([]error, len(batch))
		var group sync.WaitGroup
		for i, item := range batch {
			group.Go(func() { docs[i], errs[i] = convertItem(item, &list) })
		}
		group.Wait()
		for i, doc := range docs {
			if errs[i] != nil {
				return errs[i]
			}
			if _, err := doc.walk(visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// convertItem is convert with one parse in place of two, for the usual item
// without aliases or duplicate keys.
func convertItem(s span, list *metav1.TypeMeta) (*document, error) {
	if len(s.text) <= maxYAMLBytes && (bytes.IndexByte(s.text, '&') < 0 || bytes.IndexByte(s.text, '*') < 0) {
		if data, err := yaml.YAMLToJSONStrict(s.text); err == nil {
			return &document{source: s, json: data, fromYAML: true, outer: list}, nil
		}
	}
	doc, err := convert(s)
	if err == nil {
		doc.outer = list
	}
	return doc, err
}

// convert turns a YAML document into JSON with kubectl's own converter, so
// that yes, 0644 and 1e3 mean what they mean there. That converter knows no
// lines, and lets duplicate keys and trailing text pass: the tree is for those.
func convert(s span) (*document, error) {
	if len(s.text) > maxYAMLBytes {
		return nil, &Error{
			Place: s.placeAt(0),
			Cause: fmt.Sprintf("larger than the limit of %d MiB for one YAML object", maxYAMLBytes>>20),
			Fix:   "check that this is the right file, or dump with -o json",
		}
	}
	var root, extra yamlnode.Node
	decoder := yamlnode.NewDecoder(bytes.NewReader(s.text))
	err := decoder.Decode(&root)
	if err == nil {
		if err = decoder.Decode(&extra); err == nil {
			err = errors.New("a second document starts inside a line")
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, diagnose(s, err)
	}
	tree := treeCheck{source: s, sizes: map[*yamlnode.Node]int{}}
	if _, err := tree.size(&root); err != nil {
		return nil, err
	}
	data, err := yaml.YAMLToJSON(s.text)
	if err != nil {
		return nil, diagnose(s, err)
	}
	return &document{source: s, json: data, fromYAML: true}, nil
}

// treeCheck finds duplicate keys, and aliases that expand past the limit.
type treeCheck struct {
	source span
	sizes  map[*yamlnode.Node]int // of anchored nodes
}

func (c treeCheck) place(node *yamlnode.Node) Place {
	return Place{File: c.source.file, Line: c.source.line + node.Line - 1}
}

func (c treeCheck) size(node *yamlnode.Node) (int, error) {
	if node.Kind == yamlnode.AliasNode {
		return c.sizes[node.Alias], nil
	}
	if node.Kind == yamlnode.MappingNode {
		if err := c.keys(node); err != nil {
			return 0, err
		}
	}
	total := len(node.Value) + 1
	for _, child := range node.Content {
		size, err := c.size(child)
		if err != nil {
			return 0, err
		}
		if total += size; total > maxYAMLBytes {
			return 0, tooManyAliases(c.place(child))
		}
	}
	if node.Anchor != "" {
		c.sizes[node] = total
	}
	return total, nil
}

func tooManyAliases(place Place) error {
	return &Error{
		Place: place,
		Cause: fmt.Sprintf("aliases expand past the limit (%d MiB, and most of a large document)", maxYAMLBytes>>20),
		Fix:   "use fewer aliases of aliases",
	}
}

func (c treeCheck) keys(mapping *yamlnode.Node) error {
	seen := make(map[string]*yamlnode.Node, len(mapping.Content)/2)
	for pair := range slices.Chunk(mapping.Content, 2) {
		key := pair[0]
		if key.Kind == yamlnode.MappingNode && mapping.Style == yamlnode.FlowStyle {
			return unrendered(c.place(key), c.source.lineText(key.Line)) // {{ x }} is a mapping as a key
		}
		if key.Kind != yamlnode.ScalarNode || key.Tag == "!!merge" {
			continue
		}
		if first := seen[key.Value]; first != nil {
			fix := "keep one of the two"
			if key.Column == 1 && (key.Value == "apiVersion" || key.Value == "kind") {
				fix = "put a line with --- between two objects or lists"
			}
			return &Error{Place: c.place(key), Cause: fmt.Sprintf("duplicate key %s, first on line %d", excerpt(key.Value), c.place(first).Line), Fix: fix}
		}
		seen[key.Value] = key
	}
	return nil
}

// yamlPlace follows a path as far as it exists.
func yamlPlace(s span, path Path) Place {
	place := s.placeAt(0)
	var root yamlnode.Node
	if yamlnode.Unmarshal(s.text, &root) != nil || len(root.Content) == 0 {
		return place
	}
	node := root.Content[0]
	for _, step := range path {
		var label *yamlnode.Node
		if label, node = yamlChild(node, step); node == nil {
			break
		}
		place.Line = s.line + label.Line - 1
	}
	return place
}

func yamlChild(node *yamlnode.Node, step string) (label, value *yamlnode.Node) {
	if node.Kind == yamlnode.AliasNode {
		node = node.Alias
	}
	if node.Kind == yamlnode.SequenceNode {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i]
		}
		return nil, nil
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Value == step {
			return pair[0], pair[1]
		}
		if pair[0].Tag == "!!merge" && value == nil {
			label, value = yamlChild(pair[1], step)
		}
	}
	return label, value
}
