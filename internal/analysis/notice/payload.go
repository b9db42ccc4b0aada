package notice

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"rollcall.dev/rollcall/internal/text"
)

// Cluster says where notices come from.
type Cluster struct {
	// UID is that of the namespace kube-system.
	UID string
	// Name is for people. Context is what their kubeconfigs call the cluster, if the operator has said.
	Name, Context string
}

// nameLabels are the node labels in which eksctl and AKS give a cluster's name.
var nameLabels = []string{"alpha.eksctl.io/cluster-name", "kubernetes.azure.com/cluster"}

// NameInLabels returns the cluster's name as a node has it, or "".
func NameInLabels(node labels.Labels) (name string) {
	for _, key := range nameLabels {
		name = cmp.Or(name, node.Get(key))
	}
	return name
}

func (c Cluster) title() string { return cmp.Or(c.Name, c.Context, c.UID[:min(len(c.UID), 8)]) }

// Payload returns the body of a request, and its media type.
func Payload(format Format, c Cluster, n Notice) (body []byte, mediaType string) {
	if c.Context != "" {
		connection := text.Connection{Flags: []string{"--context=" + text.ShellWord(c.Context)}}
		n.Message, n.Command = connection.Message(n.Message), connection.Command(n.Command)
	}
	// These types always encode.
	if format == Slack {
		body, _ = json.Marshal(slackMessage{Text: slackText(c, n), Parse: "none"})
		return body, "application/json"
	}
	event := cloudEvent{
		SpecVersion: "1.0", ID: n.ID, Source: "/rollcall/clusters/" + c.UID, Type: "dev.rollcall." + string(n.Kind), Time: n.Time.UTC(),
		DataContentType: "application/json", Data: eventData{Cluster: c.title(), Event: n.Kind, Facts: n.Facts},
	}
	if n.Name != "" {
		event.Subject = n.subject()
	}
	body, _ = json.Marshal(event)
	return body, "application/cloudevents+json; charset=utf-8"
}

// cloudEvent is in the JSON format of CloudEvents 1.0.
type cloudEvent struct {
	SpecVersion     string    `json:"specversion"`
	ID              string    `json:"id"`
	Source          string    `json:"source"`
	Type            string    `json:"type"`
	Subject         string    `json:"subject,omitempty"`
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	Data            eventData `json:"data"`
}

type eventData struct {
	Cluster string `json:"cluster"`
	Event   Kind   `json:"event"`
	Facts
}

// slackMessage turns off all that Slack would make of its text: formatting, links, mentions and previews.
type slackMessage struct {
	Text        string `json:"text"`
	Mrkdwn      bool   `json:"mrkdwn"`
	Parse       string `json:"parse"`
	LinkNames   bool   `json:"link_names"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

var headlines = map[Kind]string{
	Started: "Rollout started", AwaitingApproval: "Waiting for approval", Blocked: "Rollout blocked", Halted: "Rollout halted", RolledBack: "Rolled back",
	Completed: "Rollout completed", RemovalsHeld: "Removals held", Unguarded: "Unguarded", Test: "Test message from rollcall",
}

// slackText gives each line a share of the 4,000 bytes that Slack asks a message to keep under, so that none crowds out the command.
func slackText(c Cluster, n Notice) string {
	headline := headlines[n.Kind]
	if n.Unfinished {
		headline = "Rolling back"
	}
	if n.Count > 0 {
		headline += ": " + text.Count(n.Count, "DaemonSet")
	} else if n.Name != "" {
		headline += ": " + n.subject()
	}
	var lines []string
	line := func(label, value string, room int) {
		if value != "" {
			lines = append(lines, label+slackEscape(value, room))
		}
	}
	line("", headline+" in cluster "+c.title(), 500)
	line("DaemonSets: ", strings.Join(n.DaemonSets, ", "), 1200)
	line("Images: ", strings.Join(n.Images, ", "), 700)
	line("Cause: ", n.Message, 1400)
	if a := n.Action; a != nil {
		who := cmp.Or(a.User, "someone")
		if a.User != "" && !a.Verified {
			who += " (unverified)"
		}
		line("After: ", strings.TrimSuffix(fmt.Sprintf("%s by %s: %s", a.Action, who, a.Reason), ": "), 600)
	}
	line("Next: ", n.Command, 620)
	line("ID: ", n.ID, 64)
	return strings.Join(lines, "\n")
}

var (
	slackEntities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	// broadcast matches what other chats that take Slack's format would act on, whatever link_names says.
	broadcast = regexp.MustCompile(`(?i)@(here|channel|everyone|all)\b`)
)

// slackEscape makes text one line of about room bytes at most, in which Slack finds no mention and no link.
func slackEscape(s string, room int) string {
	s = broadcast.ReplaceAllString(slackEntities.Replace(text.Safe(s)), "@\u2060$1")
	if len(s) <= room {
		return s
	}
	s = strings.ToValidUTF8(s[:room], "")
	if entity := strings.LastIndex(s, "&"); entity > strings.LastIndex(s, ";") {
		s = s[:entity]
	}
	return s + text.Ellipsis
}
