// Package remote asks the endpoints that the operator has given: Prometheus, the services of webhook gates, and the receivers of
// notifications. What it returns goes into statuses, events and logs, whose readers are to learn no address and no credential.
package remote

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/oauth2"

	"rollcall.dev/rollcall/internal/files/endpoints"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/text"
)

// maxQuote is how many bytes of a server's own words are passed on.
const maxQuote = 300

// Endpoints are what gates can ask, and who is notified. The zero value has none.
type Endpoints endpoints.File

// Known returns what the planner may know of them.
func (e Endpoints) Known() *policy.Endpoints {
	return &policy.Endpoints{Prometheus: e.Prometheus != nil, Gates: slices.Sorted(maps.Keys(e.Gates))}
}

// answer is a response, as far as it could be read.
type answer struct {
	status int
	// method is that of the last request, which a redirect may have changed.
	method string
	header http.Header
	body   []byte
	// secrets are the endpoint's address and what was sent to it as credentials, which its words may repeat.
	secrets redact.Secrets
}

// failure says why there is no whole answer, as a clause whose subject is the server. It wraps nothing, since the errors of
// net/http have the address.
type failure string

func (f failure) Error() string { return string(f) }

// exchange sends a request, and reads at most limit bytes of the answer. With an error, the answer has whatever did arrive.
func exchange(endpoint *endpoints.Endpoint, request *http.Request, limit int) (answer, error) {
	response, err := endpoint.Client.Do(request)
	if err != nil {
		return answer{}, describe(err)
	}
	defer response.Body.Close()
	a := answer{status: response.StatusCode, method: response.Request.Method, header: response.Header, secrets: secretsOf(endpoint, response.Request)}
	if a.body, err = io.ReadAll(io.LimitReader(response.Body, int64(limit)+1)); err != nil {
		return a, describe(err)
	}
	if len(a.body) > limit {
		return a, failure("sent an answer of more than " + strconv.Itoa(limit>>20) + " MiB")
	}
	return a, nil
}

func is[E error](err error) bool {
	var target E
	return errors.As(err, &target)
}

func describe(err error) failure {
	const unreachable = "cannot be reached: "
	timeout, isNet := errors.AsType[net.Error](err)
	noToken, ofIssuer := errors.AsType[*endpoints.TokenError](err)
	switch {
	case errors.Is(err, endpoints.ErrUnreadable):
		return "was not asked, as a file that its httpConfig names cannot be read"
	case ofIssuer:
		return "was not asked, as the OAuth2 server " + describe(noToken.Err)
	case is[*net.DNSError](err):
		return unreachable + "its name cannot be resolved"
	case errors.Is(err, context.DeadlineExceeded) || (isNet && timeout.Timeout()):
		return "did not answer in time"
	case is[*oauth2.RetrieveError](err):
		return "gave no token"
	case is[x509.UnknownAuthorityError](err):
		return unreachable + "its certificate is from an unknown authority; set tls_config.ca_file"
	case is[x509.HostnameError](err):
		return unreachable + "its certificate is for another name"
	case is[*tls.CertificateVerificationError](err):
		return unreachable + "its certificate is not valid"
	case is[tls.RecordHeaderError](err) || errors.Is(err, http.ErrSchemeMismatch):
		return unreachable + "it does not speak TLS"
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return "closed the connection before it had answered"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return failure(unreachable + errno.Error())
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return unreachable + "it refused the TLS handshake, and may want a client certificate"
	}
	return unreachable + "the request failed"
}

// secretsOf takes the credentials from the request as it was sent, since files and OAuth2 servers change them.
func secretsOf(endpoint *endpoints.Endpoint, sent *http.Request) redact.Secrets {
	address := endpoint.URL
	password, _ := address.User.Password()
	values := []string{address.String(), address.Host, address.Hostname(), address.Path, address.EscapedPath(), address.RawQuery, address.User.Username(), password}
	for _, parameter := range address.Query() {
		values = append(values, parameter...)
	}
	for name, header := range sent.Header {
		if name != "Content-Type" && name != "User-Agent" {
			values = append(values, header...)
		}
	}
	scheme, credentials, _ := strings.Cut(sent.Header.Get("Authorization"), " ")
	if decoded, err := base64.StdEncoding.DecodeString(credentials); err == nil && scheme == "Basic" {
		values = append(values, strings.SplitN(string(decoded), ":", 2)...)
	}
	return redact.Values(append(values, credentials)...)
}

// anyAddress matches those of other servers, such as the stores that a Thanos names when they fail.
var anyAddress = regexp.MustCompile(`(?i)\b[a-z]+://[^\s"']+|(\b\d{1,3}(\.\d{1,3}){3}|\[[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*\]|\b[a-z][-a-z0-9]*(\.[-a-z0-9]+)+):\d{2,5}\b`)

// quote makes a server's words fit to show: one short line, with no secret, address or control character.
func quote(secrets redact.Secrets, words string) string {
	words = anyAddress.ReplaceAllString(secrets.Scrub(words), redact.Placeholder)
	return text.Safe(text.Truncate(strings.Join(strings.Fields(words), " "), maxQuote))
}

// describeStatus words a status, and not the server's reason phrase.
func describeStatus(status int) string {
	return strings.TrimSpace("answered " + strconv.Itoa(status) + " " + http.StatusText(status))
}
