package main

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const licensesName = "THIRD_PARTY_LICENSES.txt"

var licenseFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-_.][a-z0-9]+)?(\.md|\.txt)?$`)

// licenses gathers the licenses and notices of Go and of each package that is linked in for the platform.
func (r release) licenses(p platform) ([]byte, error) {
	listed, err := r.output(p.env(), "go", "list", "-buildvcs=false", "-tags", buildTags, "-deps", "-f",
		"{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}}\t{{.Dir}}\t{{$.Dir}}{{end}}{{end}}", mainPackage)
	if err != nil {
		return nil, err
	}
	goroot, err := r.output(nil, "go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	texts := map[string][]byte{}
	// Some distributions keep Go's license elsewhere. The golang.org/x modules carry the same one.
	if _, err := collectLicenses(texts, "Go", goroot, "."); err != nil {
		return nil, err
	}
	for line := range strings.Lines(listed) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(fields) != 3 {
			continue
		}
		module, top, dir := fields[0], fields[1], fields[2]
		found, err := collectLicenses(texts, module, top, path.Clean("."+filepath.ToSlash(strings.TrimPrefix(dir, top))))
		if err != nil {
			return nil, err
		}
		if !found {
			return nil, fmt.Errorf("%s has no license file, so it cannot be redistributed", module)
		}
	}
	all := []byte("rollcall contains the following software.\n")
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		all = fmt.Appendf(all, "\n===== %s =====\n\n%s", name, texts[name])
	}
	return all, nil
}

// collectLicenses adds the files in dir and in each folder above it, up to top: code that a module copied from
// elsewhere keeps its own license beside it.
func collectLicenses(texts map[string][]byte, module, top, dir string) (found bool, err error) {
	for ; ; dir = path.Dir(dir) {
		entries, err := os.ReadDir(filepath.Join(top, dir))
		if err != nil {
			return false, err
		}
		for _, entry := range entries {
			if name := entry.Name(); !entry.IsDir() && licenseFile.MatchString(name) && path.Ext(name) != ".go" {
				found = true
				if texts[path.Join(module, dir, name)], err = os.ReadFile(filepath.Join(top, dir, name)); err != nil {
					return false, err
				}
			}
		}
		if dir == "." {
			return found, nil
		}
	}
}
