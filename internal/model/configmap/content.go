package configmap

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
)

// IgnoreAnnotation on a ConfigMap, with the value Ignore, has it left to Kubernetes under any policy.
const IgnoreAnnotation = "rollcall.dev/config"

// Digest stands for a ConfigMap's data and binaryData. Short content can be guessed from it, so it stays in memory.
type Digest [sha256.Size]byte

// Source is a ConfigMap that a template uses.
type Source struct {
	// Digest is that of an empty ConfigMap if this one is Absent: to a pod that can do without it, the two are alike.
	Digest Digest
	Absent bool
	// LeftAlone is set for one that must reach every pod as soon as it changes, and so is never copied.
	LeftAlone bool
	// Version is its resourceVersion.
	Version string
}

// NewSource reduces a ConfigMap, which is nil if there is none of that name.
func NewSource(name string, object *corev1.ConfigMap) Source {
	source := Source{Absent: object == nil, LeftAlone: slices.Contains(bundleNames, name)}
	if source.Absent {
		object = &corev1.ConfigMap{}
	}
	source.Digest, source.Version = digestOf(object), object.ResourceVersion
	source.LeftAlone = source.LeftAlone || isBundle(object) || object.Annotations[IgnoreAnnotation] == string(v1alpha1.ConfigIgnore)
	return source
}

func digestOf(object *corev1.ConfigMap) Digest {
	sum := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(object.Data)) {
		fmt.Fprintf(sum, "text %q %d %s", key, len(object.Data[key]), object.Data[key])
	}
	for _, key := range slices.Sorted(maps.Keys(object.BinaryData)) {
		fmt.Fprintf(sum, "binary %q %d %s", key, len(object.BinaryData[key]), object.BinaryData[key])
	}
	return Digest(sum.Sum(nil))
}

// An old copy of a CA bundle would defeat the rotation of its certificates. These tell one, also before it has been filled.
var (
	bundleNames      = []string{"kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"}
	bundleMarks      = []string{"trust.cert-manager.io/bundle", "config.openshift.io/inject-trusted-cabundle", "service.beta.openshift.io/inject-cabundle"}
	bundleExtensions = []string{".crt", ".cer", ".pem", ".der", ".jks", ".p12"}
)

// isBundle reports whether a ConfigMap is marked as a CA bundle, or holds nothing but certificates.
func isBundle(object *corev1.ConfigMap) bool {
	if slices.ContainsFunc(bundleMarks, func(key string) bool { return object.Labels[key]+object.Annotations[key] != "" }) {
		return true
	}
	for key, value := range object.Data {
		if !isCertificate(key, []byte(value)) {
			return false
		}
	}
	for key, value := range object.BinaryData {
		if !isCertificate(key, value) {
			return false
		}
	}
	return len(object.Data)+len(object.BinaryData) > 0
}

func isCertificate(key string, value []byte) bool {
	if slices.Contains(bundleExtensions, path.Ext(key)) {
		return true
	}
	// A settings file may have a certificate somewhere in it. A bundle has only comments before its first.
	for line := range strings.Lines(string(value)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			block, _ := pem.Decode(value)
			return line == "-----BEGIN CERTIFICATE-----" && block != nil
		}
	}
	return false
}
