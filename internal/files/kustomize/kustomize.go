// Package kustomize builds kustomizations with the library and the settings of `kubectl apply -k`.
package kustomize

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/text"
)

// maxBytes is the limit for the files of one build. kustomize holds them all in memory, at some 30 times their size.
const maxBytes = 64 << 20

var (
	daemonSet = regexp.MustCompile(`(?m)^kind: DaemonSet$`)
	// content matches a line of YAML that is no comment and no separator.
	content = regexp.MustCompile(`(?m)^\s*([^\s#-]|- )`)
)

// Build returns what `kubectl kustomize` prints for a folder. It runs no plugin and no Helm. Values says whether an error
// may quote the files.
func Build(folder string, values redact.Mode) (manifest.Built, error) {
	refusal := &manifest.Error{Place: manifest.Place{File: folder}}
	switch info, err := os.Stat(folder); {
	case errors.Is(err, fs.ErrNotExist):
		refusal.Cause, refusal.Fix = "there is no such folder", "give -k a folder on this machine that has a kustomization.yaml"
		return manifest.Built{}, refusal
	case err == nil && !info.IsDir():
		refusal.Cause, refusal.Fix = "-k takes a folder", "give -k "+text.ShellWord(filepath.Dir(folder))+", or the file to -f if it is a plain manifest"
		return manifest.Built{}, refusal
	}
	disk := &boundedDisk{FileSystem: filesys.MakeFsOnDisk()}
	built, err := run(disk, folder)
	switch {
	case disk.refusal != nil:
		return manifest.Built{}, disk.refusal
	case err == nil && disk.blank != "" && !daemonSet.Match(built):
		refusal.Place.File, refusal.Cause, refusal.Fix = disk.blank, "no objects at all, and the kustomization has no DaemonSet", "check the command that wrote it, or leave it out"
		return manifest.Built{}, refusal
	case err == nil:
		return manifest.Built{Name: folder + " (built)", Text: built}, nil
	}
	refusal.Cause, refusal.Fix = describe(err.Error(), folder, values)
	return manifest.Built{}, refusal
}

func run(disk filesys.FileSystem, folder string) (built []byte, err error) {
	// kustomize panics on some malformed files.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	resources, err := krusty.MakeKustomizer(options).Run(disk, folder)
	if err != nil {
		return nil, err
	}
	return resources.AsYaml()
}

// quotation matches the forms in which kustomize's errors quote a patch, a generator's literals, or an object.
var quotation = regexp.MustCompile("(?s)`.*`|\\[patch: .*\"\\]|map\\[.*[\\]}]|\\{.*\\}|(literal sources|invalid utf8 bytes|Patch=|apiVersion:|\\n[ -]*[\\w.]+:\\s).*")

func describe(message, folder string, values redact.Mode) (cause, fix string) {
	pipe := func(flags string) string {
		return "pipe the output of `kustomize build " + flags + " " + text.ShellWord(folder) + "` to -f -"
	}
	switch {
	case strings.Contains(message, "--enable-helm"):
		return "the kustomization inflates a Helm chart, which -k does not", pipe("--enable-helm")
	case strings.Contains(message, "external plugins disabled"):
		return "the kustomization uses a plugin, and -k runs none", pipe("--enable-alpha-plugins")
	case strings.HasPrefix(message, "unable to find one of"):
		return "the folder has no kustomization.yaml, kustomization.yml or Kustomization", "give plain manifests to -f"
	}
	if values == redact.Hide {
		shown := quotation.ReplaceAllStringFunc(message, func(quoted string) string {
			if strings.HasPrefix(quoted, "literal sources") {
				return "a generator's literals must be key=value"
			}
			return "(hidden)"
		})
		if shown != message {
			message, fix = shown, "--show-values shows what is hidden"
		}
	}
	// The cause comes last, after a clause for each kustomization on the way to it.
	const most = 540
	if message = strings.Join(strings.Fields(message), " "); len(message) > most {
		message = text.Ellipsis + strings.ToValidUTF8(message[len(message)-most:], "")
	}
	return "kustomize cannot build it: " + message, fix
}

// boundedDisk keeps from kustomize the files that would exhaust its memory.
type boundedDisk struct {
	filesys.FileSystem

	read int64
	// blank is a YAML file without content, as a failed `helm template` leaves. kustomize passes over it.
	blank string
	// refusal is the first. kustomize would reword it, or go on without the file.
	refusal error
}

func (d *boundedDisk) ReadFile(path string) (data []byte, err error) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		d.read += info.Size()
	} else if err == nil && !info.IsDir() {
		d.refuse(path, "not a regular file", "write its content to one")
	}
	if d.read > maxBytes {
		d.refuse(path, fmt.Sprintf("past the limit of %d MiB for the files of one kustomization", maxBytes>>20), "build it with kustomize, and pipe the output to -f -")
	}
	if d.refusal == nil {
		data, err = d.FileSystem.ReadFile(path)
		d.refusal = manifest.CheckAliases(path, data)
		if ending := filepath.Ext(path); err == nil && (ending == ".yaml" || ending == ".yml") && !content.Match(data) {
			d.blank = path
		}
	}
	return data, cmp.Or(d.refusal, err)
}

func (d *boundedDisk) refuse(path, cause, fix string) {
	d.refusal = cmp.Or[error](d.refusal, &manifest.Error{Place: manifest.Place{File: path}, Cause: cause, Fix: fix})
}
