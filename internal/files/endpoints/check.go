package endpoints

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
	"golang.org/x/net/http/httpguts"

	"rollcall.dev/rollcall/internal/files/manifest"
)

// checker compares YAML with the type that it is to be decoded into.
type checker struct {
	// dir is what the paths in the file are relative to.
	dir string
}

var (
	// unsupported are keys that are no slip, with what to do about each.
	unsupported = map[string]string{
		"sigv4": "rollcall signs no requests, so give the address of a signing proxy",
	}
	// sentAsHeader are the keys whose values a line break would make unusable.
	sentAsHeader = []string{"credentials", "bearer_token", "values", "secrets"}
	// readAsHeader are the keys that name a file with such a value.
	readAsHeader = []string{"credentials_file", "bearer_token_file", "files"}
	// headerMaps are the keys under which each key names a header.
	headerMaps = []string{"http_headers", "proxy_connect_header"}
	// plainKey matches what can be shown as a key. Other text in that place may be a value that lacks its space or its key.
	plainKey = regexp.MustCompile(`^[A-Za-z_-]{1,40}$`)
)

// check returns the first fault in the value of a key.
func (c checker) check(node *yaml.Node, t reflect.Type, key string) *manifest.Error {
	node = resolve(node)
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if wrapper, ok := reflect.TypeAssert[interface{ format() reflect.Type }](reflect.New(t)); ok {
		t = wrapper.format()
	}
	switch {
	case !strings.HasPrefix(node.ShortTag(), "!!"):
		return refuse(node.Line, key+" starts with !, which YAML takes for a tag", fixQuote)
	case t.Kind() == reflect.Interface:
		return nil
	case t.Kind() == reflect.Slice:
		return c.list(node, t.Elem(), key)
	case t.Kind() == reflect.Map || (t.Kind() == reflect.Struct && t != reflect.TypeFor[address]()):
		return c.mapping(node, t, key)
	default:
		return c.scalar(node, t, key)
	}
}

func (c checker) list(node *yaml.Node, item reflect.Type, key string) *manifest.Error {
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		return refuse(node.Line, key+" must be a list", "start each item with a dash and a space")
	}
	for _, child := range node.Content {
		if isNull(child) {
			return refuse(child.Line, "an item of "+key+" is empty", "fill it in, or remove it")
		}
		if fault := c.check(child, item, key); fault != nil {
			return fault
		}
	}
	return nil
}

func (c checker) mapping(node *yaml.Node, t reflect.Type, key string) *manifest.Error {
	fields, rest := fieldsOf(t)
	known := slices.Sorted(maps.Keys(fields))
	if node.Kind != yaml.MappingNode && !isNull(node) {
		fix := "write each as a key, a colon, a space and the value"
		if len(known) > 0 {
			fix = "its keys are " + strings.Join(known, ", ")
		}
		return refuse(node.Line, key+" must have keys and values", fix)
	}
	for pair := range slices.Chunk(node.Content, 2) {
		var fault *manifest.Error
		switch name, value := pair[0], resolve(pair[1]); {
		case name.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			fault = c.list(value, t, key)
		case name.ShortTag() == "!!merge":
			fault = c.check(value, t, key)
		case strings.HasSuffix(name.Value, "_ref") && fields[strings.TrimSuffix(name.Value, "_ref")+"_file"] != nil:
			fault = refuse(name.Line, name.Value+" needs a secret manager, and rollcall has none", "use "+strings.TrimSuffix(name.Value, "_ref")+"_file")
		case fields[name.Value] != nil:
			fault = c.check(value, fields[name.Value], name.Value)
		case slices.Contains(headerMaps, key) && !httpguts.ValidHeaderFieldName(name.Value):
			fault = refuse(name.Line, "an entry of "+key+" has a name that no header can have", "use letters, digits and dashes")
		case key == "http_headers" && strings.EqualFold(name.Value, "Host"):
			fault = refuse(name.Line, "the header Host cannot be set", "put that name in url")
		case rest != nil:
			fault = c.check(value, rest, "an entry of "+key)
		default:
			fault = unknownKey(name, value, known)
		}
		if fault != nil {
			return fault
		}
	}
	return nil
}

func unknownKey(name, value *yaml.Node, known []string) *manifest.Error {
	if fix, ok := unsupported[name.Value]; ok {
		return refuse(name.Line, name.Value+" is not supported", fix)
	}
	cause := fmt.Sprintf("unknown key %q", name.Value)
	for _, candidate := range known {
		if levenshtein.ComputeDistance(strings.ToLower(name.Value), strings.ToLower(candidate)) <= min(2, len(candidate)/2) {
			return refuse(name.Line, cause, "did you mean "+candidate+"?")
		}
	}
	if !plainKey.MatchString(name.Value) || isNull(value) {
		cause = fmt.Sprintf("unknown key in column %d, or no space after a colon", name.Column)
	}
	return refuse(name.Line, cause, "the keys here are "+strings.Join(known, ", "))
}

func (c checker) scalar(node *yaml.Node, t reflect.Type, key string) *manifest.Error {
	switch {
	case node.Kind != yaml.ScalarNode:
		return refuse(node.Line, key+" must be a single value", "if it starts with a bracket or a brace, "+fixQuote)
	case isNull(node):
		return refuse(node.Line, key+" has no value", "if it starts with # or &, "+fixQuote)
	case node.Decode(reflect.New(t).Interface()) != nil:
		forms := map[reflect.Kind]string{reflect.Bool: "true or false", reflect.Uint16: "a version such as TLS12", reflect.Struct: "an address"}
		return refuse(node.Line, key+" must be "+cmp.Or(forms[t.Kind()], "text"), "")
	case slices.Contains(sentAsHeader, key) && strings.ContainsFunc(node.Value, unicode.IsControl):
		return refuse(node.Line, key+" has a line break or a control character, which no header can carry", "write it on one line")
	case (key == "files" || strings.HasSuffix(key, "_file")) && node.Value != "":
		content, err := folder(c.dir).value(key, "", node.Value)
		if err != nil {
			return refuse(node.Line, key+": "+err.Error(), "a relative path starts from this file's folder")
		}
		if slices.Contains(readAsHeader, key) && strings.ContainsFunc(content, unicode.IsControl) {
			return refuse(node.Line, key+": the file has a line break or a control character, which no header can carry", "put only the value in it, on one line")
		}
	case key == "token_url":
		if _, ok := parseAddress(node.Value); !ok {
			return refuse(node.Line, key+" is not an http or https address", "write it like https://example.com/token")
		}
	}
	return nil
}

// fieldsOf returns the types of a mapping's values by key, and that of any other key; nil if there may be none.
func fieldsOf(t reflect.Type) (fields map[string]reflect.Type, rest reflect.Type) {
	if t.Kind() == reflect.Map {
		return nil, t.Elem()
	}
	fields = map[string]reflect.Type{}
	for field := range t.Fields() {
		if name, options, _ := strings.Cut(field.Tag.Get("yaml"), ","); options == "inline" {
			inner, innerRest := fieldsOf(field.Type)
			maps.Copy(fields, inner)
			rest = innerRest
		} else if field.IsExported() && name != "-" {
			fields[cmp.Or(name, strings.ToLower(field.Name))] = field.Type
		}
	}
	return fields, rest
}
