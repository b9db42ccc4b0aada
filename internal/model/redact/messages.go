package redact

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A message is not searched for a value shorter than minLength, and only for a whole word if the value is shorter than
// distinctLength. Such values occur by chance.
const minLength, distinctLength = 4, 8

// Secrets are the values to take out of others' messages: the API server's, an admission policy's or a container's.
// The zero value hides nothing.
type Secrets struct{ spellings []string }

// Secrets collects the hidden values of objects. One that they also have in the open, such as a name, is no secret.
func (m Mode) Secrets(objects ...map[string]any) Secrets {
	if m == Show {
		return Secrets{}
	}
	var values []string
	open := map[string]bool{"true": true, "false": true}
	for _, object := range objects {
		for _, s := range Strings(nil, object) {
			open[s.Shown] = true
			values = append(append(values, strings.TrimSpace(s.Hidden)), tokens(s.Hidden)...)
		}
	}
	return secretsOf(slices.DeleteFunc(values, func(value string) bool { return open[value] }))
}

// Values returns the secrets that are the given values, and those parts of them that look like a password or key.
func Values(values ...string) Secrets {
	return secretsOf(append(tokens(strings.Join(values, " ")), values...))
}

// tokens returns the parts of a value that look like a password or key, as in a URL or a script.
func tokens(value string) []string {
	words := strings.FieldsFunc(value, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'=:@/,;&?`, r) })
	return slices.DeleteFunc(words, func(word string) bool {
		return len(word) < distinctLength || !strings.ContainsFunc(word, unicode.IsDigit) || !strings.ContainsFunc(word, unicode.IsLetter)
	})
}

func secretsOf(values []string) Secrets {
	var spellings []string
	for _, value := range values {
		if len(value) >= minLength {
			inJSON, _ := json.Marshal(value) // A string always encodes.
			for _, spelling := range []string{value, unwrapped(string(inJSON)), escaped(value)} {
				spellings = append(spellings, spelling, escaped(spelling))
			}
		}
	}
	slices.Sort(spellings)
	return Secrets{slices.Compact(spellings)}
}

func escaped(text string) string { return unwrapped(strconv.Quote(text)) }

func unwrapped(quoted string) string { return quoted[1 : len(quoted)-1] }

// Scrub returns a message with a placeholder wherever it has a secret. Call it before the message is shortened.
func (s Secrets) Scrub(message string) string {
	// Secrets may overlap, so all are found before any is replaced.
	covered := make([]bool, len(message))
	for _, secret := range s.spellings {
		for start := 0; ; start++ {
			offset := strings.Index(message[start:], secret)
			if offset < 0 {
				break
			}
			start += offset
			if end := start + len(secret); len(secret) >= distinctLength || (!inWord(message, start-1) && !inWord(message, end)) {
				copy(covered[start:], slices.Repeat([]bool{true}, len(secret)))
			}
		}
	}
	var out strings.Builder
	for i, hidden := range covered {
		if !hidden {
			out.WriteByte(message[i])
		} else if i == 0 || !covered[i-1] {
			out.WriteString(Placeholder)
		}
	}
	return out.String()
}

func inWord(text string, i int) bool {
	return i >= 0 && i < len(text) && (unicode.IsLetter(rune(text[i])) || unicode.IsDigit(rune(text[i])))
}

// ScrubError returns an error, which may be nil, with a scrubbed message. It wraps the original.
func (s Secrets) ScrubError(err error) error {
	if err == nil {
		return nil
	}
	if message := s.Scrub(err.Error()); message != err.Error() {
		return scrubbedError{message, err}
	}
	return err
}

type scrubbedError struct {
	message string
	cause   error
}

func (e scrubbedError) Error() string { return e.message }
func (e scrubbedError) Unwrap() error { return e.cause }

var quotation = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// Quotations hides whatever a message has in quotes, there and wherever it is repeated. It is for a container runtime's
// errors, which quote commands and variables, where the template is not at hand.
func Quotations(message string) string {
	var values []string
	for _, quoted := range quotation.FindAllString(message, -1) {
		value, err := strconv.Unquote(quoted)
		if err != nil {
			value = unwrapped(quoted)
		}
		values = append(values, value)
	}
	return secretsOf(values).Scrub(message)
}

var (
	// leadingKey matches the start of a line of YAML or JSON up to a value.
	leadingKey = regexp.MustCompile(`^(- +)*("?[a-zA-Z][\w./-]*"?:( +|$))?`)
	// noValue matches a comment, a mark of a merge conflict, a Markdown fence, an action of a Helm template, or mere punctuation.
	noValue = regexp.MustCompile(`^(\x{feff}?(#|//) .*|(<{7}|>{7}) .*|\x60{3}[a-z]*|\{\{?[^{}"]*\}\},?|[^\pL\pN]*)$`)
)

// Line returns what may be shown of a line, without its indentation, from a file that cannot be parsed. Nothing tells
// which field the line is part of, so any value is hidden.
func Line(line string) string {
	key := leadingKey.FindString(line)
	if noValue.MatchString(line[len(key):]) {
		return line
	}
	return key + Placeholder
}
