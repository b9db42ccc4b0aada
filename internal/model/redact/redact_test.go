package redact_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"testing"

	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/internal/model/redact"
)

func decode(t *testing.T, text string) (object map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestWhatIsHidden(t *testing.T) {
	for given, want := range map[string]string{
		`metadata: {annotations: {a: b, c: ""}, labels: {args: x}}`:     `{"metadata":{"annotations":{"a":"(hidden)","c":""},"labels":{"args":"x"}}}`,
		`env: [{name: A, value: --b}]`:                                  `{"env":[{"name":"A","value":"(hidden)"}]}`,
		`env: [{name: A, valueFrom: {secretKeyRef: {key: k}}}]`:         `{"env":[{"name":"A","valueFrom":{"secretKeyRef":{"key":"k"}}}]}`,
		`args: [--key=a=b, --key, a, -v, -log.level=a, --, --none=]`:    `{"args":["--key=(hidden)","--key","(hidden)","-v","-log.level=(hidden)","--","--none="]}`,
		`args: [-psecret, -pc2Vj=x, -pabc=, "--key a", A=b]`:            `{"args":["(hidden)","(hidden)","(hidden)","(hidden)","(hidden)"]}`,
		`livenessProbe: {exec: {command: [sh, -c, check a]}}`:           `{"livenessProbe":{"exec":{"command":["(hidden)","-c","(hidden)"]}}}`,
		`httpGet: {path: /, httpHeaders: [{name: Cookie, value: a}]}`:   `{"httpGet":{"httpHeaders":[{"name":"Cookie","value":"(hidden)"}],"path":"/"}}`,
		`{image: a, tolerations: [{value: b}], nodeSelector: {env: c}}`: `{"image":"a","nodeSelector":{"env":"c"},"tolerations":[{"value":"b"}]}`,
	} {
		_, shown := redact.Hide.Change(nil, nil, decode(t, given))
		if got, _ := json.Marshal(shown); string(got) != want {
			t.Errorf("%s:\n got %s\nwant %s", given, got, want)
		}
	}
}

func TestScrub(t *testing.T) {
	template := decode(t, `
metadata: {annotations: {note: "a \"<quoted>\"\nline"}}
spec:
  serviceAccountName: agent-account
  containers:
  - args: [--password=opensesame, sesameseed]
    env:
    - {name: PIN, value: "4711"}
    - {name: URL, value: "postgres://app:hunter2hunter2@db/app"}
    - {name: ACCOUNT, value: agent-account}
    - {name: DEBUG, value: "true"}
    - {name: WORKERS, value: "1"}`)
	for message, want := range map[string]string{
		`"--password=opensesame" is refused`:              `"--password=(hidden)" is refused`,
		`xopensesameseedx`:                                `x(hidden)x`,
		`4711, not 47110`:                                 `(hidden), not 47110`,
		`cannot log in with hunter2hunter2`:               `cannot log in with (hidden)`,
		`"a \"<quoted>\"\nline"`:                          `"(hidden)"`,
		`"a \"\u003cquoted\u003e\"\nline"`:                `"(hidden)"`,
		`"{\"note\":\"a \\\"<quoted>\\\"\\nline\"}"`:      `"{\"note\":\"(hidden)\"}"`,
		`"agent-account" not found, pods=1, hostPID=true`: `"agent-account" not found, pods=1, hostPID=true`,
	} {
		if got := redact.Hide.Secrets(template).Scrub(message); got != want {
			t.Errorf("%s:\n got %s\nwant %s", message, got, want)
		}
		if got := redact.Show.Secrets(template).Scrub(message); got != message {
			t.Errorf("with values shown, %s became %s", message, got)
		}
	}
	if err := redact.Hide.Secrets(template).ScrubError(fmt.Errorf("opensesame: %w", io.EOF)); err.Error() != "(hidden): EOF" || !errors.Is(err, io.EOF) {
		t.Errorf("got %q; want the value hidden and the cause kept", err)
	}
}

func TestQuotations(t *testing.T) {
	got := redact.Quotations(`exec: "/agent --key=\"a\"": stat /agent --key="a": no such file or directory`)
	if want := `exec: "(hidden)": stat (hidden): no such file or directory`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLine(t *testing.T) {
	for line, want := range map[string]string{
		`value: "secret`:               `value: (hidden)`,
		`value: #secret`:               `value: (hidden)`,
		`- --key=secret`:               `- (hidden)`,
		`- name: secret`:               `- name: (hidden)`,
		`user:secret@host`:             `(hidden)`,
		`"value": "secret",`:           `"value": (hidden)`,
		`value: secret{{ .Values.a }}`: `value: (hidden)`,
		`value: {{ .Values.a }}`:       `value: {{ .Values.a }}`,
		"```yaml":                      "```yaml",
		`containers: [`:                `containers: [`,
	} {
		if got := redact.Line(line); got != want {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}
