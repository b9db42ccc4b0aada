package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	yamlnode "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// Parsing YAML takes some 30 times its size in memory.
const (
	// maxYAMLBytes is the limit for one object, with its aliases expanded. The API server accepts 3 MiB.
	maxYAMLBytes = 16 << 20
	// longListBytes is the size from which a list is parsed item by item. An alias of another item's anchor is then an error.
	longListBytes = 2 << 20
)

// walkYAML takes one YAML document, and visits its objects.
func (s *stream) walkYAML(visit visitor) error {
	for length := 0; length <= longListBytes; {
		line, err := s.lineAt(length)
		if err != nil {
			return err
		}
		if length > 0 && endsYAML(line) {
			doc, err := convert(s.take(length))
			if err != nil {
				return err
			}
			return s.walkConverted(doc, visit)
		}
		length += len(line)
	}
	return s.walkLongYAML(visit)
}

// walkLongYAML visits each entry of a top-level `items:` block as soon as it has been read, and then the rest of the document.
func (s *stream) walkLongYAML(visit visitor) error {
	items := &listItems{list: &Object{}, visit: visit}
	jobs := orderedJobs[converted]{use: func(item converted) error { return s.walkConverted(item, items.add) }}
	rest, err := s.splitItems(func(item span) error {
		return jobs.start(len(item.text), func() (converted, error) { return convertItem(item) })
	})
	if err := cmp.Or(jobs.finish(), err); err != nil {
		return err
	}
	outer, err := convert(rest)
	if err == nil {
		err = s.walkConverted(outer, visit)
	}
	if err != nil || len(items.waiting) == 0 {
		return err
	}
	if err := yaml.Unmarshal(outer.json, &items.list.TypeMeta); err != nil {
		return yamlSyntaxError(rest, err)
	}
	return items.visitWaiting()
}

// splitItems takes a document, and passes on the entries of its top-level `items:` block. What remains has blank lines in their
// place, so that its line numbers hold.
func (s *stream) splitItems(use func(item span) error) (rest span, err error) {
	rest = span{file: s.file, line: s.line}
	var dash []byte // how an item starts, indentation included
	// item is the length of the one that the span starts with, and outside that of the text in no item.
	for inside, item, outside := false, 0, 0; outside <= maxYAMLBytes; {
		line, err := s.lineAt(item)
		if err != nil {
			return rest, err
		}
		content := bytes.TrimLeft(line, " ")
		indent, end := len(line)-len(content), len(rest.text) > 0 && endsYAML(line)
		empty := len(bytes.TrimSpace(content)) == 0 || content[0] == '#'
		entry := inside && len(content) > 1 && content[0] == '-' && content[1] <= ' '
		if dash == nil && entry {
			dash = bytes.Clone(line[:indent+1])
		}
		switch {
		case item > 0 && !end && (empty || indent >= len(dash)), item == 0 && entry && bytes.HasPrefix(line, dash):
			item, rest.text = item+len(line), append(rest.text, '\n')
		case item > 0:
			if err := use(s.take(item)); err != nil {
				return rest, err
			}
			item = 0
		case end:
			return rest, nil
		default:
			if !empty {
				inside, dash = string(bytes.TrimRight(line, " \r\n")) == "items:", nil
			}
			outside, rest.text = outside+len(line), append(rest.text, s.take(len(line)).text...)
		}
	}
	return rest, yamlTooLarge(rest)
}

// converted is a YAML document and its JSON.
type converted struct {
	source span
	json   []byte
}

func (s *stream) walkConverted(c converted, visit visitor) error {
	// Quotes and escapes alone make JSON longer than its YAML.
	if s.expanded += int64(max(len(c.json)-2*len(c.source.text), 0)); s.expanded > maxAliasBytes {
		return aliasesTooLarge(c.source.placeOfLine(1), maxAliasBytes)
	}
	return walkJSON(&stream{span: span{text: c.json}}, &c.source, visit)
}

func aliasesTooLarge(place Place, limit int) error {
	return &Error{Place: place, Cause: fmt.Sprintf("aliases expand past the limit of %d MiB", limit>>20), Fix: "use fewer aliases of aliases"}
}

// CheckAliases refuses text that another YAML parser is to read, if its aliases expand past the limit. Any other fault is
// left to that parser.
func CheckAliases(name string, text []byte) error {
	if !mayHaveAliases(text) {
		return nil
	}
	tree := treeCheck{source: span{name, text, 1}, sizes: map[*yamlnode.Node]int{}, anyKeys: true}
	for decoder, total := yamlnode.NewDecoder(bytes.NewReader(text)), 0; total <= len(text)+maxAliasBytes; {
		var root yamlnode.Node
		if decoder.Decode(&root) != nil {
			return nil
		}
		size, err := tree.size(&root)
		if total += size; err != nil {
			return err
		}
	}
	return aliasesTooLarge(Place{File: name}, maxAliasBytes)
}

var alias = regexp.MustCompile(`(?m)(^|[-:,?\[{])\s*\*[\w-]`)

func mayHaveAliases(text []byte) bool {
	return bytes.IndexByte(text, '&') >= 0 && bytes.IndexByte(text, '*') >= 0 && alias.Match(text)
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
// and the strict converter refuses duplicate keys, but it sets no limit to the size of aliases.
func convertItem(item span) (converted, error) {
	if mayHaveAliases(item.text) {
		return convert(item)
	}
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
	return yamlTooLarge(doc)
}

func yamlTooLarge(doc span) error {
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
	// anyKeys leaves the keys unchecked.
	anyKeys bool
}

func (c treeCheck) place(node *yamlnode.Node) Place { return c.source.placeOfLine(node.Line) }

func (c treeCheck) size(node *yamlnode.Node) (int, error) {
	if node.Kind == yamlnode.AliasNode {
		return c.sizes[node.Alias], nil
	}
	if node.Kind == yamlnode.MappingNode && !c.anyKeys {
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
			return 0, aliasesTooLarge(c.place(child), maxYAMLBytes)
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
