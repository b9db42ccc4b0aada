package endpoints

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"rollcall.dev/rollcall/internal/analysis/notice"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/text"
)

const (
	maxClusterName = 250
	maxRetryFor    = 24 * time.Hour
)

// Receiver is an endpoint that gets notifications.
type Receiver struct {
	notice.Receiver
	*Endpoint
}

type notification struct {
	Name       located[string]            `yaml:"name"`
	Format     located[string]            `yaml:"format"`
	Events     located[[]located[string]] `yaml:"events"`
	Namespaces located[[]located[string]] `yaml:"namespaces"`
	RetryFor   located[string]            `yaml:"retryFor"`
	Server     server                     `yaml:",inline"`
}

// readNotifications fills in the file's receivers, and what they are told of the cluster.
func (file *File) readNotifications(doc *document, root *yaml.Node, dir string) *manifest.Error {
	for _, name := range []located[string]{doc.ClusterName, doc.KubeContext} {
		if len(name.value) > maxClusterName || text.Safe(name.value) != name.value {
			return refuse(name.line, "the name is too long, or has a line break or an invisible character", fmt.Sprintf("write it on one line, in up to %d characters", maxClusterName))
		}
	}
	file.Cluster = notice.Cluster{Name: doc.ClusterName.value, Context: doc.KubeContext.value}
	for i, n := range doc.Notifications {
		entry := member(root, "notifications").Content[i]
		r, fault := n.receiver(entry)
		if fault != nil {
			return fault
		}
		if slices.ContainsFunc(file.Notifications, func(earlier Receiver) bool { return earlier.Name == r.Name }) {
			return refuse(n.Name.line, "an earlier receiver has this name too", "rename one")
		}
		endpoint, fault := n.Server.open(entry, dir, false)
		if fault != nil {
			return fault
		}
		file.Notifications = append(file.Notifications, Receiver{r, endpoint})
	}
	return nil
}

func (n *notification) receiver(entry *yaml.Node) (r notice.Receiver, fault *manifest.Error) {
	const formats = "write format: Slack or format: CloudEvents"
	format, known := oneOf(n.Format.value, []notice.Format{notice.Slack, notice.CloudEvents})
	r = notice.Receiver{Name: n.Name.value, Format: format, RetryFor: notice.DefaultRetryFor}
	switch {
	case n.Name.line == 0:
		return r, refuse(entry.Line, "the receiver has no name", "add the name by which logs and metrics are to refer to it")
	case !gateName.MatchString(r.Name):
		return r, refuse(n.Name.line, "the name cannot be used", "use up to 63 letters, digits, dashes, dots and underscores")
	case n.Format.line == 0:
		return r, refuse(entry.Line, "the receiver has no format", formats)
	case !known:
		return r, refuse(n.Format.line, "the format is unknown", formats)
	case n.Events.line != 0 && len(n.Events.value) == 0:
		return r, refuse(n.Events.line, "events is empty, so nothing would be sent", "leave it out for those that need a person")
	case n.Namespaces.line != 0 && len(n.Namespaces.value) == 0:
		return r, refuse(n.Namespaces.line, "namespaces is empty, so nothing would be sent", "leave it out for all")
	}
	for _, event := range n.Events.value {
		kind, known := oneOf(event.value, notice.Kinds)
		if !known {
			return r, refuse(event.line, "an item of events is unknown", "the events are "+strings.ReplaceAll(strings.Trim(fmt.Sprint(notice.Kinds), "[]"), " ", ", "))
		}
		r.Kinds = append(r.Kinds, kind)
	}
	for _, namespace := range n.Namespaces.value {
		if len(validation.IsDNS1123Label(namespace.value)) > 0 {
			return r, refuse(namespace.line, "an item of namespaces is not the name of one", "give each name in full, or leave the key out for all")
		}
		r.Namespaces = append(r.Namespaces, namespace.value)
	}
	if n.RetryFor.line != 0 {
		var err error
		if r.RetryFor, err = time.ParseDuration(n.RetryFor.value); err != nil || r.RetryFor < time.Second || r.RetryFor > maxRetryFor {
			return r, refuse(n.RetryFor.line, "retryFor is not a duration from 1s to 24h", "write it like 30m")
		}
	}
	return r, nil
}

// oneOf finds a word among the known ones, in any case.
func oneOf[T ~string](word string, known []T) (T, bool) {
	for _, candidate := range known {
		if strings.EqualFold(word, string(candidate)) {
			return candidate, true
		}
	}
	return "", false
}
