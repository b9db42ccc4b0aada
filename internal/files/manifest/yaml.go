package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	yamlnode "go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// Parsing YAML takes some 30 times its size in memory.
const (
	// maxYAMLBytes is the limit for one object, with its aliases expanded. The API server accepts 3 MiB.
	maxYAMLBytes = 16 << 20
	// longListBytes is the size from which a list is parsed item by item. An alias of another item's anchor is then an error.
	longListBytes = 2 << 20
)

// walkYAML visits the objects of one YAML document.
func walkYAML(doc span, visit visitor) error {
	var items []span
	if len(doc.text) > longListBytes {
		doc, items = splitItems(doc)
	}
	outer, err := convert(doc)
	if err == nil {
		err = outer.walk(visit)
	}
	if err != nil || len(items) == 0 {
		return err
	}
	var list metav1.TypeMeta
	if err := yaml.Unmarshal(outer.json, &list); err != nil {
		return yamlSyntaxError(doc, err)
	}
	jobs := orderedJobs[converted]{use: func(item converted) error {
		return item.walk(func(o *Object) error { o.inherit(list); return visit(o) })
	}}
	for _, item := range items {
		if jobs.start(func() (converted, error) { return convertItem(item) }) != nil {
			break
		}
	}
	return jobs.finish()
}

// splitItems takes the entries of a top-level `items:` block out of a document. What remains has blank lines in their
// place, so that its line numbers hold.
func splitItems(s span) (rest span, items []span) {
	rest = span{file: s.file, line: s.line}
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
			rest.text = append(rest.text, '\n')
		case inside && dash != nil && (empty || indent >= len(dash)):
			last := &items[len(items)-1]
			last.text = last.text[:len(last.text)+len(line)]
			rest.text = append(rest.text, '\n')
		default:
			if !empty {
				inside, dash = string(bytes.TrimRight(line, " \r\n")) == "items:", nil
			}
			rest.text = append(rest.text, line...)
		}
		offset += len(line)
		number++
	}
	return rest, items
}

// converted is a YAML document and its JSON.
type converted struct {
	source span
	json   []byte
}

func (c converted) walk(visit visitor) error {
	return walkJSON(&stream{span: span{text: c.json}}, &c.source, visit)
}

// convert turns a YAML document into JSON with kubectl's own converter, so that yes, 0644 and 1e3 mean what they mean
// there. That converter lets duplicate keys and trailing text pass, so the document's tree is checked first.
func convert(doc span) (converted, error) {
	if err := checkSize(doc); err != nil {
		return converted{}, err
	}
	var root, extra yamlnode.Node
	decoder := yamlnode.NewDecoder(bytes.NewReader(doc.text))
	err := decoder.Decode(&root)
	if err == nil {
		if err = decoder.Decode(&extra); err == nil {
			err = errors.New("a second document starts without LF or CRLF before it")
		}
	}
	if !errors.Is(err, io.EOF) {
		return converted{}, yamlSyntaxError(doc, err)
	}
	tree := treeCheck{source: doc, sizes: map[*yamlnode.Node]int{}}
	if _, err := tree.size(&root); err != nil {
		return converted{}, err
	}
	data, err := yaml.YAMLToJSON(doc.text)
	if err != nil {
		return converted{}, yamlSyntaxError(doc, err)
	}
	return converted{doc, data}, nil
}

// convertItem converts an item of a long list in less than half the time of convert. An item can have no trailing text,
// and the strict converter refuses duplicate keys, though also a key that overrides a merged one.
func convertItem(item span) (converted, error) {
	if err := checkSize(item); err != nil {
		return converted{}, err
	}
	data, err := yaml.YAMLToJSONStrict(item.text)
	if err != nil {
		return converted{}, yamlSyntaxError(item, err)
	}
	return converted{item, data}, nil
}

// checkSize does not count line breaks, of which splitItems leaves millions.
func checkSize(doc span) error {
	if len(doc.text)-bytes.Count(doc.text, []byte("\n")) <= maxYAMLBytes {
		return nil
	}
	return &Error{
		Place: doc.placeOfLine(1),
		Cause: fmt.Sprintf("larger than the limit of %d MiB for one YAML object", maxYAMLBytes>>20),
		Fix:   "check that this is the right file, or dump with -o json",
	}
}

// treeCheck finds duplicate keys, and aliases that expand past the limit.
type treeCheck struct {
	source span
	sizes  map[*yamlnode.Node]int // of anchored nodes
}

func (c treeCheck) place(node *yamlnode.Node) Place { return c.source.placeOfLine(node.Line) }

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
			return 0, &Error{Place: c.place(child), Cause: fmt.Sprintf("aliases expand past the limit of %d MiB", maxYAMLBytes>>20), Fix: "use fewer aliases of aliases"}
		}
	}
	if node.Anchor != "" {
		c.sizes[node] = total
	}
	return total, nil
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
