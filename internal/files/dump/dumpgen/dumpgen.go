// Package dumpgen writes dumps of made-up clusters, for tests and benchmarks.
// Its objects are as bulky as real ones: about 11 kB of JSON each.
package dumpgen

import (
	"bufio"
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

// The generated DaemonSet, which has a pod on every node.
const (
	Namespace = "kube-system"
	DaemonSet = "agent"
)

// Cluster is the size of a dump. Every 100th node's daemon is in a crash loop.
type Cluster struct {
	Nodes int
	// PodsPerNode counts the daemon; the others belong to Deployments.
	PodsPerNode int
}

//go:embed objects.yaml
var objects []byte

// WriteJSON writes what `kubectl get nodes,ds,pods,controllerrevisions -A -o json` would.
func (c Cluster) WriteJSON(w io.Writer) error {
	return c.write(w, "{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n", ",\n",
		"\n    ],\n    \"kind\": \"List\",\n    \"metadata\": {\n        \"resourceVersion\": \"\"\n    }\n}\n",
		func(object []byte) (string, error) {
			const indent = "        "
			var out bytes.Buffer
			err := json.Indent(&out, object, indent, "    ")
			return indent + out.String(), err
		})
}

// WriteYAML is WriteJSON for -o yaml.
func (c Cluster) WriteYAML(w io.Writer) error {
	return c.write(w, "apiVersion: v1\nitems:\n", "", "kind: List\nmetadata:\n  resourceVersion: \"\"\n",
		func(object []byte) (string, error) {
			out, err := yaml.JSONToYAML(fmt.Appendf(nil, "[%s]", object))
			return string(out), err
		})
}

func (c Cluster) write(w io.Writer, head, between, tail string, format func(object []byte) (string, error)) error {
	var entries map[string]json.RawMessage
	if err := yaml.Unmarshal(objects, &entries); err != nil {
		return err
	}
	forms := map[string][]string{}
	for name, object := range entries {
		text, err := format(object)
		if err != nil {
			return fmt.Errorf("format %s: %w", name, err)
		}
		text = strings.ReplaceAll(text, "987654321", strconv.Itoa(c.Nodes))
		forms[name] = strings.Split(text, "__")
	}

	// A bufio.Writer keeps its first error for Flush.
	out := bufio.NewWriterSize(w, 1<<20)
	before, serial := head, 0
	emit := func(form string, node int) {
		serial++
		values := map[string]string{
			"NODE":   fmt.Sprintf("node-%05d", node),
			"ZONE":   "zone-" + string(rune('a'+node%3)),
			"SERIAL": fmt.Sprintf("n%07d", serial),
			"TEAM":   fmt.Sprintf("team-%d", serial%40),
		}
		_, _ = out.WriteString(before)
		before = between
		for i, part := range forms[form] {
			if i%2 == 1 {
				part = values[part]
			}
			_, _ = out.WriteString(part)
		}
	}
	emit("daemonset", 0)
	emit("revision", 0)
	for node := range c.Nodes {
		emit("node", node)
		if node%100 == 99 {
			emit("crashing", node)
		} else {
			emit("daemon", node)
		}
		for range c.PodsPerNode - 1 {
			emit("workload", node)
		}
	}
	_, _ = out.WriteString(tail)
	return out.Flush()
}
