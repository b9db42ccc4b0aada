package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"rollcall.dev/rollcall/internal/text"
)

// JSON encodes a value. What a terminal would act on is escaped, and decodes to what it was.
func JSON(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return nil, fmt.Errorf("encode JSON: %w", err)
	}
	return escape(out.Bytes(), func(to []byte, r rune) []byte {
		for _, unit := range utf16.AppendRune(nil, r) {
			to = fmt.Appendf(to, `\u%04x`, unit)
		}
		return to
	}), nil
}

// YAML is JSON's counterpart, and reads the same struct tags.
func YAML(value any) ([]byte, error) {
	data, err := json.Marshal(value)
	var tree any
	if err == nil {
		err = utiljson.Unmarshal(data, &tree)
	}
	var out bytes.Buffer
	if err == nil {
		encoder := yaml.NewEncoder(&out)
		encoder.SetIndent(2)
		encoder.CompactSeqIndent()
		err = encoder.Encode(quoteUnsafe(tree))
	}
	if err != nil {
		return nil, fmt.Errorf("encode YAML: %w", err)
	}
	return escape(out.Bytes(), func(to []byte, r rune) []byte { return fmt.Appendf(to, `\U%08x`, r) }), nil
}

// quoteUnsafe puts the strings that need escapes in double quotes, the only style that has them.
func quoteUnsafe(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			value[key] = quoteUnsafe(field)
		}
	case []any:
		for i, item := range value {
			value[i] = quoteUnsafe(item)
		}
	case string:
		if text.Safe(value) != value {
			return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: value}
		}
	}
	return value
}

func escape(data []byte, with func([]byte, rune) []byte) []byte {
	out := make([]byte, 0, len(data))
	for {
		at := bytes.IndexFunc(data, func(r rune) bool { return r != '\n' && text.Unsafe(r) })
		if at < 0 {
			return append(out, data...)
		}
		r, size := utf8.DecodeRune(data[at:])
		out, data = with(append(out, data[:at]...), r), data[at+size:]
	}
}
