package dump_test

import (
	"strings"
	"testing"

	pretty "k8s.io/utils/dump"

	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/files/dump"
	"rollcall.dev/rollcall/internal/files/manifest"
)

func TestADumpKeepsWhatPodsNeedAndOnlyTheNameOfASecret(t *testing.T) {
	const text = `
{apiVersion: v1, kind: Node, metadata: {name: n1}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high, namespace: stray}, value: 7}
---
{apiVersion: resource.k8s.io/v1beta1, kind: DeviceClass, metadata: {name: gpu}, spec: {extendedResourceName: example.com/gpu}}
---
{apiVersion: vault.example.com/v1, kind: Secret, metadata: {name: namesake}}
---
apiVersion: v1
kind: SecretList
items:
- metadata: {name: token, annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}}
  stringData: {password: hunter2}
`
	s, err := dump.Read(manifest.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)}, snapshot.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	p := s.Prerequisites
	if len(p.PriorityClasses) != 1 || p.PriorityClasses[0].Value != 7 || p.PriorityClasses[0].Namespace != "" || len(p.DeviceClasses) != 1 ||
		len(p.Named) != 1 || p.Named[0].Kind != "Secret" || p.Named[0].Namespace != "default" || strings.Contains(pretty.Pretty(s), "hunter2") {
		t.Errorf("read %s", pretty.Pretty(p))
	}
}
