package manual_test

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The words that commands print for programs are listed by hand, with their meaning. None may be left out.
func TestEveryCodeIsListed(t *testing.T) {
	pages := readManual(t, checkout)
	constant := regexp.MustCompile(`(\w+) += "(\w+)"`)
	var sources []string
	err := fs.WalkDir(checkout, "internal", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".go") {
			sources = append(sources, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, list := range []struct{ page, types string }{
		{"docs/reference/output.md", "Code|WaitCode|TroubleKind"},
		{"docs/reference/status.md", `fleet\.State|Verdict|Phase`},
		{"docs/reference/monitoring.md", `Check|Acting|check\.State|check\.Kind`},
	} {
		if pages[list.page] == nil {
			t.Fatalf("%s is gone", list.page)
		}
		listed := regexp.MustCompile(`\b(?:` + list.types + `)$`)
		found := 0
		for _, source := range sources {
			text, err := fs.ReadFile(checkout, source)
			if err != nil {
				t.Fatal(err)
			}
			for _, match := range constant.FindAllStringSubmatch(string(text), -1) {
				if !listed.MatchString(path.Base(path.Dir(source)) + "." + match[1]) {
					continue
				}
				if found++; !slices.ContainsFunc(pages[list.page].spans, func(span excerpt) bool { return span.text == match[2] }) {
					t.Errorf("%s does not list %s, of %s", list.page, match[2], source)
				}
			}
		}
		if found == 0 {
			t.Errorf("found no constant of the types %s", list.types)
		}
	}
}
