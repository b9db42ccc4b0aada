package manual_test

import (
	"errors"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"testing"
	"testing/fstest"
)

// checkLinks follows every relative link, and demands that the README or the index of the reference links to every page.
func checkLinks(t *testing.T, files fs.FS) *findings {
	t.Helper()
	f, pages := &findings{}, readManual(t, files)
	listed := []string{"README.md"}
	for _, p := range pages {
		for _, link := range p.links {
			to, err := url.Parse(link.text)
			if err != nil || to.IsAbs() {
				f.judge(link, link.text, err)
				continue
			}
			target := p.path
			if to.Path != "" {
				target = path.Join(path.Dir(p.path), to.Path)
			}
			if _, err = fs.Stat(files, target); err == nil && to.Fragment != "" && (pages[target] == nil || !pages[target].anchors[to.Fragment]) {
				err = errors.New("no such heading")
			}
			f.judge(link, link.text, err)
			if path.Base(p.path) == "README.md" {
				listed = append(listed, target)
			}
		}
	}
	for name := range pages {
		if !slices.Contains(listed, name) {
			f.judge(excerpt{place: "README.md"}, name, errors.New("no link leads to it"))
		}
	}
	return f
}

func TestLinksResolve(t *testing.T) {
	checkLinks(t, checkout).wantNone(t)
}

func TestBrokenLinksAreFound(t *testing.T) {
	checkLinks(t, fstest.MapFS{
		"README.md": {Data: []byte("# Top\n[a](docs/a.md#the-xy-flag-1) [b](#top) [c](https://example.com/#c) `[d](code.md)`\n" +
			"![e](gone.png)\n\n| h |\n|---|\n| [f](docs/a.md#comment) |\n")},
		"docs/a.md": {Data: []byte("# The `x.y` flag\n# The `x.y` flag\n```sh\n# comment\n```\n[g](../README.md) [h](README.md)\n")},
		"docs/b.md": {},
	}).want(t, "README.md:3: gone.png", "docs/a.md#comment: no such heading", "docs/a.md:6: README.md", "docs/b.md: no link")
}
