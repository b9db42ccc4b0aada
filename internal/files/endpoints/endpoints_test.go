package endpoints_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"rollcall.dev/rollcall/internal/files/endpoints"
)

func load(t *testing.T, content string) (endpoints.File, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "e.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return endpoints.Load(path)
}

func TestSpellingsOfOneFile(t *testing.T) {
	const plain = "prometheus:\n  url: https://p.test/a\n  httpConfig:\n    basic_auth: {username: u, password: 0123}\ngates:\n- name: smoke\n  url: http://s.test\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for name, content := range map[string]string{
		"plain":           plain,
		"from Windows":    "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":          wide,
		"with separators": "---\n" + plain + "---\n# the end\n",
		"JSON":            `{"prometheus": {"url": "https://p.test/a", "httpConfig": null}, "gates": [{"name": "smoke", "url": "http://s.test", "httpConfig": {}}]}`,
		"anchors and <<":  "prometheus: &p {url: 'https://p.test/a', httpConfig: &c {bearer_token: t}}\ngates: [{<<: *p, name: smoke, url: 'http://s.test', httpConfig: *c}]",
	} {
		file, err := load(t, content)
		if err != nil || file.Prometheus.URL.String() != "https://p.test/a" || len(file.Gates) != 1 || file.Gates["smoke"].URL.String() != "http://s.test" {
			t.Errorf("%s: read %+v, %v", name, file, err)
		}
	}
	if file, err := load(t, "gates: []"); err != nil || file.Prometheus != nil || len(file.Gates) > 0 {
		t.Errorf("a file with no endpoints: %+v, %v", file, err)
	}
}

// Each file has the word hush wherever a secret could be.
func TestABadFileIsRefusedWithItsLineAndNoValue(t *testing.T) {
	const server = "prometheus:\n  url: https://hush.test\n  httpConfig:\n    "
	const receiver = "notifications:\n- name: a\n  format: Slack\n  url: https://hush.test\n  "
	for content, want := range map[string]string{
		"hush": "1: the file must have keys and values",
		"gates: []\nnotifications: [{url: hush}]":                           "2: the receiver has no name",
		"notifications:\n- https://hush.test":                               "2: notifications must have keys and values",
		"notifications:\n- https://hush.test: Slack":                        "2: unknown key in column",
		"notifications:\n- name: https://hush.test":                         "2: the name cannot be used",
		"notifications:\n- {name: a, url: 'http://hush'}":                   "2: the receiver has no format",
		"notifications:\n- {name: a, format: hush}":                         "2: the format is unknown",
		"notifications:\n- {name: a, format: slack, url: 'http://h/hush%'}": "2: url is not an http or https address",
		receiver + "events: [Halted, hush]":                                 "5: an item of events is unknown; the events are Started, AwaitingApproval,",
		receiver + "events: hush":                                           "5: events must be a list",
		receiver + "events: []":                                             "5: events is empty",
		receiver + "namespaces: ['hush-*']":                                 "5: an item of namespaces is not the name of one",
		receiver + "retryFor: hush":                                         "5: retryFor is not a duration",
		receiver + "\n- {name: a, format: Slack}":                           "6: an earlier receiver has this name too",
		"clusterName: \"a\\nhush\"":                                         "1: the name is too long, or has a line break",
		"Prometheus: {url: hush}":                                           `1: unknown key "Prometheus"; did you mean prometheus?`,
		"prometheus: https://hush.test":                                     "1: prometheus must have keys and values; its keys are httpConfig, url",
		"prometheus:\n  httpConfig: {}":                                     "2: the entry has no url",
		"prometheus:\n  url: hush.test:9090":                                "2: url is not an http or https address",
		"prometheus:\n  url: http://u:hush%@p.test":                         "2: url is not an http or https address",
		"prometheus:\n  url: a\n  url: hush":                                "3: the key is given twice",
		"prometheus:\n\turl: hush":                                          "2: a tab in the indentation",
		"":                                                                  "1: the file is empty",
		"prometheus: {url: hush":                                            "1: invalid YAML",
		"```yaml\ngates: []\n```":                                           "1: a Markdown fence",
		"prometheus:\n  url:\u00a0hush\n  httpConfig: {}":                   "2: a no-break space",
		"// hush\n{\n  \"gates\": []\n}":                                    "1: a comment that starts with //",
		"gates: []\n---\ngates: []":                                         "3: a second YAML document",
		"gates: {name: a, url: hush}":                                       "1: gates must be a list",
		"gates:\n- {name: a, url: 'http://hush'}\n-":                        "3: an item of gates is empty",
		"gates:\n- url: http://hush":                                        "2: the gate has no name",
		"gates:\n- {name: 'http://hush'}":                                   "2: the name is not one",
		"gates:\n- {name: a, timeout: hush}":                                `2: unknown key "timeout"; the keys here are httpConfig, name, url`,
		"gates:\n- {name: a, url: 'http://hush'}\n- name: a":                `3: an earlier gate is named "a" too`,
		"gates: &a [*a]":                                                    "1: a key, tag or alias",
		server + "basicAuth: {password: hush}":                              `4: unknown key "basicAuth"; did you mean basic_auth?`,
		server + "basic_auth: hush":                                         "4: basic_auth must have keys and values",
		server + "basic_auth: {password:hush}":                              "4: unknown key in column 18, or no space after a colon",
		server + "basic_auth: {password: a,hush}":                           "4: unknown key in column",
		server + "bearer_token: *hush":                                      "4: a value starts with *",
		server + "bearer_token: !hush":                                      "4: bearer_token starts with !",
		server + "bearer_token: &hush":                                      "4: bearer_token has no value",
		server + "bearer_token: #hush":                                      "4: bearer_token has no value",
		server + "bearer_token: [hush]":                                     "4: bearer_token must be a single value",
		server + "bearer_token: !!int hush":                                 "1: a key, tag or alias",
		server + "bearer_token: |\n      hush\n":                            "4: bearer_token has a line break",
		server + "bearer_token_file: hush":                                  "4: bearer_token_file: the file cannot be read",
		server + "authorization: {credentials_ref: hush}":                   "4: credentials_ref needs a secret manager",
		server + "follow_redirects: hush":                                   "4: follow_redirects must be true or false",
		server + "proxy_url: 'http://hush%'":                                "4: proxy_url must be an address",
		server + "tls_config: {min_version: hush}":                          "4: min_version must be a version",
		server + "tls_config: {ca: hush}":                                   "4: httpConfig cannot be used",
		server + "http_headers: {X-Scope-OrgID: hush}":                      "4: an entry of http_headers must have keys and values; its keys are files, secrets, values",
		server + "http_headers: {X hush: {values: [a]}}":                    "4: an entry of http_headers has a name that no header can have",
		server + "http_headers: {host: {values: [hush]}}":                   "4: the header Host cannot be set",
		server + "bearer_token_file: e.yaml":                                "4: bearer_token_file: the file has a line break",
		server + "oauth2: {client_id: a, token_url: hush}":                  "4: token_url is not an http or https address",
		server + "sigv4: {secret_key: hush}":                                "4: sigv4 is not supported",
		server + "{bearer_token: hush, basic_auth: {}}":                     "4: in httpConfig, at most one of",
	} {
		if _, err := load(t, content); err == nil || !strings.Contains(err.Error(), "e.yaml:"+want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}

func TestAnAddressAlone(t *testing.T) {
	for _, address := range []string{"prometheus:9090", "ftp://prometheus", "http://", "http://a b"} {
		if _, err := endpoints.At(address); err == nil {
			t.Errorf("%q was accepted", address)
		}
	}
}
