package dashboard

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"rollcall.dev/rollcall/internal/text"
)

// encode writes one line of JSON in which every string is text.Safe. A bidirectional override or an invisible
// character misleads on a page as it does on a terminal, and here no field can be forgotten.
func encode[T any](value T) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encode for the page: %w", err)
	}
	var out bytes.Buffer
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
	encoder := jsontext.NewEncoder(&out, jsontext.AllowDuplicateNames(true))
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return bytes.TrimSpace(out.Bytes()), nil
		}
		if token.Kind() == '"' {
			token = jsontext.String(text.Safe(token.String()))
		}
		if err == nil {
			err = encoder.WriteToken(token)
		}
		if err != nil {
			return nil, fmt.Errorf("encode for the page: %w", err)
		}
	}
}
