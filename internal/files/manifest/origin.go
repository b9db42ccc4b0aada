package manifest

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	yamlnode "go.yaml.in/yaml/v3"
)

// origin is where an object stands in its file.
type origin struct {
	source  span             // the YAML document around the object, or the object's own JSON, which is YAML too
	pointer jsontext.Pointer // from the top of source to the object
}

// Place is where the object starts. It parses the source again, so it is for messages only.
func (o origin) Place() Place { return o.placeOf(nil) }

// refusal is an error at a field of the object, or at its start if path is empty.
func (o origin) refusal(cause, fix string, path ...string) error {
	return &Error{Place: o.placeOf(path), Cause: cause, Fix: fix}
}

// placeOf finds a field of the object, or else the nearest field above it that exists.
func (o origin) placeOf(path Path) Place {
	var root yamlnode.Node
	if yamlnode.Unmarshal(o.source.text, &root) != nil || len(root.Content) == 0 {
		return o.source.placeOfLine(1)
	}
	node := root.Content[0]
	place := o.source.placeOfLine(node.Line)
	for _, step := range append(slices.Collect(o.pointer.Tokens()), path...) {
		var label *yamlnode.Node
		if label, node = yamlChild(node, step); node == nil {
			break
		}
		place = o.source.placeOfLine(label.Line)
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
