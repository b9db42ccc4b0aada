package manifest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/text"
)

// This file finds input from which another tool makes the manifests. Read as it stands, it would give the plan of something
// that nobody applies.

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

func isKustomizationName(path string) bool {
	return slices.Contains(kustomizationNames, filepath.Base(path))
}

func fixKustomize(folder string) string {
	folder = text.ShellWord(folder)
	return "plan the folder with -k " + folder + ", or pass the output of `kubectl kustomize " + folder + "`"
}

const fixPatch = "plan the kustomization that uses it with -k, or pass the whole patched object"

// checkNames refuses a source that is, or has at any depth, a kustomization or a Helm chart. The outermost is named.
func (s *source) checkNames() error {
	paths := slices.Clone(s.others)
	for _, f := range s.files {
		if f.reader == nil {
			paths = append(paths, f.name)
		}
	}
	depth := func(path string) int { return strings.Count(path, string(filepath.Separator)) }
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(depth(a), depth(b)) })
	for _, path := range paths {
		switch folder := filepath.Dir(path); {
		case isKustomizationName(path):
			return &Error{Place: Place{File: path}, Cause: "a kustomization, which -f does not build", Fix: fixKustomize(folder)}
		case filepath.Base(path) == "Chart.yaml":
			return &Error{Place: Place{File: path}, Cause: "an unrendered Helm chart", Fix: "pass the output of `helm template " + text.ShellWord(folder) + "`"}
		}
	}
	return nil
}

// unreadFiles returns a refusal for each of a folder's files that stands for manifests, and is not read.
func (s *source) unreadFiles() (refusals []error) {
	for _, path := range s.others {
		inner := strings.TrimSuffix(path, filepath.Ext(path))
		switch {
		case isCompressedName(path):
			refusals = append(refusals, compressed(path))
		case hasEnding(path, ".jsonnet", ".cue"),
			hasEnding(path, ".j2", ".jinja", ".jinja2", ".tpl", ".tmpl", ".gotmpl", ".tftpl", ".template", ".erb", ".envsubst", ".in") && isManifestName(inner):
			refusals = append(refusals, &Error{Place: Place{File: path}, Cause: "an unrendered template, which may hold DaemonSets", Fix: "render it, and pass the output"})
		}
	}
	return refusals
}

const (
	fixHelm   = "pass the output of helm template, with the same chart and values"
	fixOutput = "pass the manifests that it stands for"
)

// installers are the kinds that have a controller install other manifests, each with the way to get those.
var installers = map[schema.GroupKind]string{
	{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}:        fixHelm,
	{Group: "helm.fluxcd.io", Kind: "HelmRelease"}:                fixHelm,
	{Group: "helm.cattle.io", Kind: "HelmChart"}:                  fixHelm,
	{Group: "helm.crossplane.io", Kind: "Release"}:                fixHelm,
	{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}: "plan its path with -k, or pass the output of flux build kustomization",
	{Group: "argoproj.io", Kind: "Application"}:                   "pass the output of argocd app manifests, or plan its source",
	{Group: "argoproj.io", Kind: "ApplicationSet"}:                "pass the output of argocd app manifests for each of its applications",
	{Group: "template.openshift.io", Kind: "Template"}:            "pass the output of oc process",
	{Group: "fluxcd.controlplane.io", Kind: "ResourceSet"}:        fixOutput,
	{Group: "fleet.cattle.io", Kind: "GitRepo"}:                   fixOutput,
	{Group: "fleet.cattle.io", Kind: "Bundle"}:                    fixOutput,
	{Group: "kappctrl.k14s.io", Kind: "App"}:                      fixOutput,
	{Group: "packaging.carvel.dev", Kind: "PackageInstall"}:       fixOutput,
}

// checkKustomization refuses a kustomization or a component under any file name.
func (o *Object) checkKustomization() error {
	if o.GroupVersionKind().Group != "kustomize.config.k8s.io" {
		return nil
	}
	return o.refusal("a kustomize "+o.Kind+", which -f does not build", "plan its folder with -k")
}

// unplanned returns a refusal if the object, which is of another kind, may run daemons. Otherwise it returns nil.
func (o *Object) unplanned() error {
	kind := o.GroupVersionKind().GroupKind()
	if fix, ok := installers[kind]; ok {
		return o.refusal(fmt.Sprintf("this %s (%s) installs other manifests, whose DaemonSets cannot be seen", o.Kind, kind.Group), fix)
	}
	if o.Kind == cluster.Kind.Kind || o.Kind == "ExtendedDaemonSet" {
		return o.refusal(fmt.Sprintf("this %s (%s) belongs to another controller, and cannot be planned", o.Kind, kind.Group), "leave it out")
	}
	return nil
}

// isJSONPatch reports whether the object is an operation of RFC 6902.
func (o *Object) isJSONPatch() bool { return o.has("op") && o.has("path") }

// yttDirective matches ytt's templating, which YAML takes for comments.
var yttDirective = regexp.MustCompile(`(^|\s)#@(overlay/| +(if|for|def|load|template\.replace|data\.values)\b)`)

// validateWhole is Validate for a DaemonSet that may be only a patch, or a template.
func validateWhole(d Document) error {
	if number, _ := d.source.find(1, yttDirective.Match); number > 0 && d.source.text[0] != '{' {
		return &Error{Place: d.source.placeOfLine(number), Cause: "an unrendered ytt template", Fix: "pass the output of ytt"}
	}
	has := func(path ...string) bool {
		_, found, _ := unstructured.NestedFieldNoCopy(d.Object.Object, path...)
		return found
	}
	err := Validate(d)
	if err != nil && !has("spec", "selector") && !has("spec", "template", "metadata", "labels") && (has("spec", "template") || has("spec", "updateStrategy")) {
		return d.Refuse(Fault{MissingSelector().Path, "missing, as are the template's labels, so this looks like a patch", fixPatch})
	}
	return err
}

// lacksValue matches an image with an empty part, or with what a template writes for a value that is not set.
var lacksValue = regexp.MustCompile(`^[:/@]|[:/@]$|//|/:|:@|[<>{}%\s]`)

// unsubstituted returns a refusal if a valid DaemonSet has an image that was not rendered whole, or else nil. The API server takes that, and no
// kubelet does.
func unsubstituted(d Document) error {
	for _, list := range []string{"initContainers", "containers"} {
		path := Path{"spec", "template", "spec", list}
		containers, _, _ := unstructured.NestedSlice(d.Object.Object, path...)
		for i, container := range containers {
			fields, _ := container.(map[string]any)
			switch image, _ := fields["image"].(string); {
			case strings.Contains(image, "$"):
				return d.Refuse(Fault{path.with(strconv.Itoa(i), "image"), "a variable that was not substituted: " + excerpt(image), "pass the manifest as it is applied"})
			case lacksValue.MatchString(image):
				return d.Refuse(Fault{path.with(strconv.Itoa(i), "image"), "not a whole image name: " + excerpt(image), "set the value that the template left out"})
			}
		}
	}
	return nil
}

// checkUse looks for a kustomization that names a file, in its folder and the one above. A patch can look like a whole object,
// and is refused. Of a resource that the kustomization may change, it warns.
func (f file) checkUse(in Input) error {
	if f.reader != nil {
		return nil
	}
	for _, folder := range []string{filepath.Dir(f.name), filepath.Join(filepath.Dir(f.name), "..")} {
		fields := readKustomization(folder)
		lists := func(field string) bool {
			entries, _ := fields[field].([]any)
			return slices.ContainsFunc(entries, func(entry any) bool {
				if patch, ok := entry.(map[string]any); ok {
					entry = patch["path"]
				}
				path, ok := entry.(string)
				return ok && sameFile(filepath.Join(folder, path), f.name)
			})
		}
		if lists("patches") || lists("patchesStrategicMerge") {
			return &Error{Place: Place{File: f.name}, Cause: "a patch of a kustomization, and no whole object", Fix: fixKustomize(folder)}
		}
		if lists("resources") && len(fields) > 1 {
			in.warn(f.name + " is planned without the changes of the kustomization that uses it; " + fixKustomize(folder))
		}
	}
	return nil
}

// readKustomization returns the fields of a folder's kustomization, but for its type; none if there is no readable one.
func readKustomization(folder string) (fields map[string]any) {
	for _, name := range kustomizationNames {
		if start := (file{name: filepath.Join(folder, name)}).start(); start != nil && CheckAliases(name, start) == nil && yaml.Unmarshal(start, &fields) == nil {
			delete(fields, "apiVersion")
			delete(fields, "kind")
			return fields
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
