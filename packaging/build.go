package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	mainPackage = "./cmd/rollcall"
	infoPackage = "rollcall.dev/rollcall/internal/buildinfo"
	// buildTags leave out kustomize's loader of Go plugins.
	buildTags = "kustomize_disable_go_plugin_support"
)

type platform struct{ os, arch string }

var allPlatforms = []platform{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}, {"windows", "amd64"}}

func (p platform) String() string { return p.os + "/" + p.arch }

func (p platform) program() string {
	if p.os == "windows" {
		return "rollcall.exe"
	}
	return "rollcall"
}

// env overrides the settings of the builder's own that would change the binary.
func (p platform) env() []string {
	return []string{"GOOS=" + p.os, "GOARCH=" + p.arch, "CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0", "GOWORK=off"}
}

// parsePlatforms returns each platform once, in a fixed order; all of them for an empty list.
func parsePlatforms(list string) ([]platform, error) {
	names := strings.Fields(strings.ReplaceAll(list, ",", " "))
	for _, name := range names {
		if !slices.ContainsFunc(allPlatforms, func(p platform) bool { return p.String() == name }) {
			return nil, fmt.Errorf("unknown platform %q: choose from %v", name, allPlatforms)
		}
	}
	return slices.DeleteFunc(slices.Clone(allPlatforms), func(p platform) bool {
		return len(names) > 0 && !slices.Contains(names, p.String())
	}), nil
}

// build is rollcall for one platform.
type build struct {
	platform
	binary, licenses []byte
}

func (r release) build(p platform) (build, error) {
	dir, err := os.MkdirTemp("", "rollcall-build-")
	if err != nil {
		return build{}, err
	}
	defer os.RemoveAll(dir)
	ldflags := fmt.Sprintf("-s -w -X %s.version=%s", infoPackage, r.describe())
	if r.commit != "" {
		ldflags += fmt.Sprintf(" -X %[1]s.commit=%[2]s -X %[1]s.date=%[3]s", infoPackage, r.commit, r.date.Format(time.RFC3339))
	}
	path := filepath.Join(dir, p.program())
	if _, err := r.output(p.env(), "go", "build", "-trimpath", "-buildvcs=false", "-tags", buildTags, "-ldflags", ldflags, "-o", path, mainPackage); err != nil {
		return build{}, err
	}
	b := build{platform: p}
	if b.binary, err = os.ReadFile(path); err != nil {
		return build{}, err
	}
	b.licenses, err = r.licenses(p)
	return b, err
}
