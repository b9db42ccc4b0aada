package harness

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test, but lets it go on, unless got equals want. An empty slice or map equals nil.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Contains returns an error that names the phrases which a text lacks, if any.
func Contains(text string, phrases ...string) error {
	lacking := slices.DeleteFunc(slices.Clone(phrases), func(phrase string) bool { return strings.Contains(text, phrase) })
	if len(lacking) > 0 {
		return fmt.Errorf("no %q in:\n%s", lacking, text)
	}
	return nil
}

// Unwrapped puts a text on one line with single spaces, so that a phrase is found wherever lines were broken.
func Unwrapped(text string) string { return strings.Join(strings.Fields(text), " ") }
