package preview_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"rollcall.dev/rollcall/internal/analysis/preview"
)

func TestEveryCodeSaysWhetherItFails(t *testing.T) {
	files, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	constant := regexp.MustCompile(`\w+ +Code += "(\w+)"`)
	var declared []preview.Code
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range constant.FindAllSubmatch(source, -1) {
			declared = append(declared, preview.Code(match[1]))
		}
	}
	if slices.Sort(declared); !slices.Equal(declared, preview.Codes()) {
		t.Errorf("the package declares\n%v\nbut weights in codes.go has\n%v", declared, preview.Codes())
	}
}
