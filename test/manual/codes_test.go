package manual_test

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The words that commands print for programs are listed by hand, with their meaning. None may be left out.
func TestEveryCodeIsListed(t *testing.T) {
	pages := readManual(t, checkout)
	var sources []string
	err := fs.WalkDir(checkout, "internal", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") {
			sources = append(sources, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, list := range []struct{ page, types string }{
		{"docs/output.md", "Code|WaitCode|TroubleKind"},
		{"docs/troubleshooting.md", "State|Verdict|Phase"},
		{"docs/monitoring.md", "Check|Acting"},
	} {
		if pages[list.page] == nil {
			t.Fatalf("%s is gone", list.page)
		}
		constant := regexp.MustCompile(`\b(?:` + list.types + `) += "(\w+)"`)
		found := 0
		for _, source := range sources {
			text, err := fs.ReadFile(checkout, source)
			if err != nil {
				t.Fatal(err)
			}
			for _, match := range constant.FindAllStringSubmatch(string(text), -1) {
				if found++; !slices.ContainsFunc(pages[list.page].spans, func(span excerpt) bool { return span.text == match[1] }) {
					t.Errorf("%s does not list %s, of %s", list.page, match[1], source)
				}
			}
		}
		if found == 0 {
			t.Errorf("found no constant of the types %s", list.types)
		}
	}
}
