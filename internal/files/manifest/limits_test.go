package manifest_test

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"rollcall.dev/rollcall/internal/files/manifest"
)

func count(in manifest.Input) (objects int, err error) {
	err = manifest.Walk(in, func(*manifest.Object) error { objects++; return nil })
	return objects, err
}

func TestOversizedFilesAreRefusedUnread(t *testing.T) {
	dir := t.TempDir()
	sparse := func(name string, size int64) string {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600), os.Truncate(path, size)); err != nil {
			t.Fatal(err)
		}
		return path
	}
	large := sparse("one/large.json", 3<<30)
	for i := range 3 {
		sparse(fmt.Sprint("many/", i, ".json"), 3<<29)
	}
	redirected := must(os.Open(large))
	defer redirected.Close()
	for path, want := range map[string]string{
		large: "limit of 2 GiB for one file", filepath.Dir(large): "limit of 2 GiB for one file", "-": "limit of 2 GiB for one file",
		filepath.Join(dir, "many"): "limit of 4 GiB for all files together",
	} {
		if _, err := manifest.Load(manifest.Input{Paths: []string{path}, Stdin: redirected}, "default"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestAliasesAreBoundedInListsAndAcrossDocuments(t *testing.T) {
	expanding := func(times int) string {
		return configMap + "  a: &a " + strings.Repeat("x", 1<<20) + "\n  b: [" + strings.Repeat("*a, ", times) + "]\n"
	}
	for text, want := range map[string]string{
		"items:\n" + strings.Repeat(item(expanding(500)), 3) + "kind: List\n": "aliases expand past the limit of 16 MiB",
		strings.Repeat(expanding(14)+"---\n", 6):                              "aliases expand past the limit of 64 MiB",
	} {
		if _, err := count(stdin(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestYAMLAndLogsAreStreamed(t *testing.T) {
	errRead := errors.New("disk on fire")
	large := configMap + "  bulk: " + strings.Repeat("x", 1<<20) + "\n"
	longLog := strings.Replace(logs, "\n", strings.Repeat("\n"+strings.Repeat("x", 1<<10), 40<<10), 1)
	for name, text := range map[string]string{
		"documents":  strings.Repeat(large+"---\n", 4) + large,
		"a list":     "items:\n" + strings.Repeat(item(large), 5),
		"a long log": strings.Repeat(configMap+"---\n", 3) + longLog + configMap + "---\n" + large,
	} {
		in := manifest.Input{Paths: []string{"-"}, Stdin: io.MultiReader(strings.NewReader(text), iotest.ErrReader(errRead))}
		if objects, err := count(in); objects < 3 || !errors.Is(err, errRead) {
			t.Errorf("%s: got %d objects and %v", name, objects, err)
		}
	}
}

func TestAPipeIsReadWholeWhetherOrNotItFitsInMemory(t *testing.T) {
	noise := make([]byte, 3<<20)
	_, _ = rand.Read(noise)
	object := `{"apiVersion": "v1", "kind": "Secret", "data": "` + base64.StdEncoding.EncodeToString(noise) + `"}`
	for _, want := range []int{1, 36} {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			defer w.Close()
			for range want {
				_, _ = io.WriteString(w, object) // The count shows a failure.
			}
		}()
		objects, err := count(manifest.Input{Paths: []string{"-"}, Stdin: r})
		if _ = r.Close(); err != nil || objects != want {
			t.Errorf("got %d objects and %v, want %d", objects, err, want)
		}
	}
}
