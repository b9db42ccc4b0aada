package endpoints

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"rollcall.dev/rollcall/internal/files/manifest"
)

const fixQuote = "put the value in quotes"

var (
	yamlMessage   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:unmarshal errors:\s*)?(?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)

	// slips are causes of syntax errors that the parser's message does not name.
	slips = []struct {
		pattern    *regexp.Regexp
		cause, fix string
	}{
		{regexp.MustCompile("(?m)^```"), "a Markdown fence", "remove it"},
		{regexp.MustCompile(`(?m)^ *\t+ *[\w-]`), "a tab in the indentation, which YAML forbids", "indent with spaces"},
		{regexp.MustCompile(`(?m)(^ *|:)\x{a0}`), "a no-break space", "type a plain space in its place"},
		{regexp.MustCompile(`(?m)^[ \t]*//`), "a comment that starts with //", "start it with #"},
	}
)

// parseYAML returns the file's one document.
func parseYAML(data []byte) (root *yaml.Node, fault *manifest.Error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, refuse(1, "the file is empty", "write gates: [] if there are to be no endpoints")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(data, err)
		case isNull(doc.Content[0]):
		case root != nil:
			return nil, refuse(doc.Content[0].Line, "a second YAML document begins", "put all endpoints in one")
		default:
			root = doc.Content[0]
		}
	}
}

// syntaxError passes on the parser's message. The one about an anchor is the only one that quotes the file.
func syntaxError(data []byte, err error) *manifest.Error {
	line, problem := splitMessage(err)
	if anchor := unknownAnchor.FindStringSubmatch(problem); anchor != nil {
		before, _, _ := bytes.Cut(data, []byte("*"+anchor[1]))
		return refuse(lineAfter(before), "a value starts with *, and names no anchor", fixQuote)
	}
	for _, slip := range slips {
		// The parser may notice a slip only on the next line.
		if at := slip.pattern.FindIndex(data); at != nil && lineAfter(data[:at[0]]) <= line+1 {
			return refuse(lineAfter(data[:at[0]]), slip.cause, slip.fix)
		}
	}
	return refuse(max(line, 1), "invalid YAML: "+problem, "check the text from there on")
}

func lineAfter(text []byte) int { return bytes.Count(text, []byte("\n")) + 1 }

func splitMessage(err error) (line int, problem string) {
	parts := yamlMessage.FindStringSubmatch(err.Error())
	line, _ = strconv.Atoi(parts[1])
	return line, parts[2]
}

// decode fills in a document. The library's own errors quote values, so the file is checked first.
func decode(root *yaml.Node, doc *document, dir string) *manifest.Error {
	// This finds repeated keys, and aliases that would keep the check from ending.
	if err := root.Decode(new(any)); err != nil {
		line, problem := splitMessage(err)
		if strings.Contains(problem, "already defined") {
			return refuse(line, "the key is given twice", "keep one of the two")
		}
		return refuse(max(line, root.Line), "a key, tag or alias from here on cannot be read", "write plain keys and values")
	}
	if fault := (checker{dir}).check(root, reflect.TypeFor[document](), "the file"); fault != nil {
		return fault
	}
	err := root.Decode(doc)
	if fault, ok := errors.AsType[*manifest.Error](err); ok || err == nil {
		return fault
	}
	return refuse(root.Line, "a value from here on cannot be read", "")
}

// located is a value with its line, which is 0 if the file does not have it.
type located[T any] struct {
	value T
	line  int
}

func (l *located[T]) UnmarshalYAML(node *yaml.Node) error {
	l.line = node.Line
	err := node.Decode(&l.value)
	if _, quotes := errors.AsType[*yaml.TypeError](err); quotes {
		line, _ := splitMessage(err)
		return refuse(line, "the value is of the wrong type", "")
	} else if err != nil {
		// These are the rules about which settings go together.
		return refuse(node.Line, "in httpConfig, "+err.Error(), "")
	}
	return nil
}

func (located[T]) format() reflect.Type { return reflect.TypeFor[T]() }

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// member returns the value of a key that a mapping is known to have.
func member(mapping *yaml.Node, key string) *yaml.Node {
	var members map[string]yaml.Node
	_ = mapping.Decode(&members) // It has been decoded before.
	return resolve(new(members[key]))
}
