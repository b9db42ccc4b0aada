// Package manual_test holds README.md and docs/ to the product: links resolve, command lines parse, and manifests are
// accepted. test/e2e/chart runs the commands of the tutorial and the runbooks.
package manual_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

var checkout = os.DirFS("../..")

// excerpt is a link's destination, a code span, or a fenced block with its language.
type excerpt struct {
	place, language, text string
}

// page is what the checks need of a Markdown file.
type page struct {
	path                 string
	anchors              map[string]bool
	links, spans, blocks []excerpt
}

// readManual returns the README and every page under docs/, by path.
func readManual(t *testing.T, files fs.FS) map[string]*page {
	t.Helper()
	pages := map[string]*page{}
	for _, root := range []string{"README.md", "docs"} {
		err := fs.WalkDir(files, root, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".md" {
				return err
			}
			source, err := fs.ReadFile(files, name)
			pages[name] = parsePage(name, source)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return pages
}

func parsePage(name string, source []byte) *page {
	p := &page{path: name, anchors: map[string]bool{}}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	// The visitor returns no error.
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		place := fmt.Sprintf("%s:%d", name, 1+bytes.Count(source[:max(0, node.Pos())], []byte("\n")))
		switch node := node.(type) {
		case *ast.Heading:
			p.addAnchor(textOf(node, source))
		case *ast.Link:
			p.links = append(p.links, excerpt{place: place, text: string(node.Destination)})
		case *ast.Image:
			p.links = append(p.links, excerpt{place: place, text: string(node.Destination)})
		case *ast.CodeSpan:
			p.spans = append(p.spans, excerpt{place: place, text: textOf(node, source)})
		case *ast.FencedCodeBlock:
			p.blocks = append(p.blocks, excerpt{place, string(node.Language(source)), string(node.Lines().Value(source))})
		}
		return ast.WalkContinue, nil
	})
	return p
}

func textOf(node ast.Node, source []byte) string {
	if leaf, ok := node.(*ast.Text); ok {
		return strings.ReplaceAll(string(leaf.Value(source)), "\n", " ")
	}
	var all strings.Builder
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all.WriteString(textOf(child, source))
	}
	return all.String()
}

var punctuation = regexp.MustCompile(`[^-_ \pL\pN]`)

// addAnchor names a heading as GitHub does.
func (p *page) addAnchor(heading string) {
	first := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := first
	for n := 1; p.anchors[anchor]; n++ {
		anchor = fmt.Sprintf("%s-%d", first, n)
	}
	p.anchors[anchor] = true
}

// findings are the outcome of one check over a manual.
type findings struct {
	checked int
	faults  []string
}

func (f *findings) judge(e excerpt, subject string, err error) {
	if f.checked++; err != nil {
		f.faults = append(f.faults, fmt.Sprintf("%s: %s: %v", e.place, subject, err))
	}
}

func (f *findings) wantNone(t *testing.T) {
	t.Helper()
	if f.checked == 0 {
		t.Error("found nothing to check")
	}
	for _, fault := range f.faults {
		t.Error(fault)
	}
	t.Logf("checked %d", f.checked)
}

// want demands as many faults as texts, and each text among them.
func (f *findings) want(t *testing.T, texts ...string) {
	t.Helper()
	all := strings.Join(f.faults, "\n")
	for _, text := range texts {
		if !strings.Contains(all, text) {
			t.Errorf("no fault has %q", text)
		}
	}
	if len(f.faults) != len(texts) {
		t.Errorf("want %d faults, got:\n%s", len(texts), all)
	}
}
