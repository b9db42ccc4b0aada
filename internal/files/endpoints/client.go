package endpoints

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"k8s.io/utils/ptr"
)

// TokenError is why an OAuth2 server gave no token, so that the endpoint itself was not asked.
type TokenError struct{ Err error }

func (e *TokenError) Error() string { return "no OAuth2 token: " + e.Err.Error() }

func (e *TokenError) Unwrap() error { return e.Err }

// folder is what the paths in the file are relative to.
type folder string

func (f folder) path(file string) string {
	if filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(string(f), file)
}

// value returns a setting that is given in place or in a file. A file is read each time, so that it can be rotated.
func (f folder) value(key, inPlace, file string) (string, error) {
	if file == "" {
		return inPlace, nil
	}
	if inPlace != "" {
		return "", errors.New("at most one of " + key + " and " + key + "_file may be given")
	}
	data, err := read(f.path(file))
	return strings.TrimSpace(string(data)), err
}

func (f folder) transport(r route) (*http.Transport, error) {
	settings := r.TLS
	transport := &http.Transport{
		ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute, ProxyConnectHeader: r.ProxyConnectHeader,
		TLSClientConfig: &tls.Config{
			ServerName: settings.ServerName, MinVersion: cmp.Or(uint16(settings.MinVersion), tls.VersionTLS12), MaxVersion: uint16(settings.MaxVersion),
			InsecureSkipVerify: settings.InsecureSkipVerify,
		},
	}
	if r.ProxyFromEnvironment {
		transport.Proxy = http.ProxyFromEnvironment
	} else if proxy := r.ProxyURL.url; proxy != nil && r.NoProxy == "" {
		transport.Proxy = http.ProxyURL(proxy)
	} else if proxy != nil {
		choose := (&httpproxy.Config{HTTPProxy: proxy.String(), HTTPSProxy: proxy.String(), NoProxy: r.NoProxy}).ProxyFunc()
		transport.Proxy = func(request *http.Request) (*url.URL, error) { return choose(request.URL) }
	}
	if settings.CA+settings.CAFile != "" {
		authorities, err := f.value("ca", settings.CA, settings.CAFile)
		if transport.TLSClientConfig.RootCAs = x509.NewCertPool(); err != nil || !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(authorities)) {
			return nil, cmp.Or(err, errors.New("the ca of tls_config has no PEM certificate"))
		}
	}
	if settings.Cert+settings.CertFile+settings.Key+settings.KeyFile == "" {
		return transport, nil
	}
	transport.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		cert, errCert := f.value("cert", settings.Cert, settings.CertFile)
		key, errKey := f.value("key", settings.Key, settings.KeyFile)
		pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
		if err != nil {
			err = errors.New("the cert and key of tls_config are no PEM certificate and its key")
		}
		return &pair, cmp.Or(errCert, errKey, err)
	}
	_, err := transport.TLSClientConfig.GetClientCertificate(nil)
	return transport, err
}

// credentials adds an endpoint's headers to the requests for its host, and to none that a redirect sends elsewhere or out of TLS.
type credentials struct {
	folder

	address *url.URL
	config  httpConfig
	tokens  *clientCredentials
	next    http.RoundTripper
}

func (c *credentials) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", "rollcall")
	if request.URL.Host != c.address.Host || (c.address.Scheme == "https" && request.URL.Scheme != "https") {
		return c.next.RoundTrip(request)
	}
	if err := c.addHeaders(request); err != nil {
		return nil, err
	}
	if c.tokens != nil {
		token, err := c.tokens.get(request.Context())
		if err != nil {
			return nil, &TokenError{err}
		}
		token.SetAuthHeader(request)
	}
	return c.next.RoundTrip(request)
}

func (c *credentials) addHeaders(request *http.Request) error {
	var errs []error
	value := func(key, inPlace, file string) string {
		text, err := c.value(key, inPlace, file)
		errs = append(errs, err)
		return text
	}
	for name, h := range c.config.Headers {
		values := slices.Concat(h.Values, h.Secrets)
		for _, file := range h.Files {
			values = append(values, value("", "", file))
		}
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	switch basic, auth := c.config.BasicAuth, c.config.Authorization; {
	case basic != nil:
		request.SetBasicAuth(value("username", basic.Username, basic.UsernameFile), value("password", basic.Password, basic.PasswordFile))
	case auth != nil:
		request.Header.Set("Authorization", cmp.Or(auth.Type, "Bearer")+" "+value("credentials", auth.Credentials, auth.CredentialsFile))
	case c.config.BearerToken+c.config.BearerTokenFile != "":
		request.Header.Set("Authorization", "Bearer "+value("bearer_token", c.config.BearerToken, c.config.BearerTokenFile))
	}
	return cmp.Or(errs...)
}

// clientCredentials gets tokens from an OAuth2 server.
type clientCredentials struct {
	folder

	config *oauth2Config
	client *http.Client
	// last holds the latest token, or nil. It is empty while a request is getting the next.
	last chan *oauth2.Token
}

// get returns a valid token. Unlike an oauth2.TokenSource, it waits for others who ask no longer than the context allows.
func (c *clientCredentials) get(ctx context.Context) (token *oauth2.Token, err error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case token = <-c.last:
	}
	if !token.Valid() {
		token, err = c.ask(ctx)
	}
	c.last <- token
	return token, err
}

func (c *clientCredentials) ask(ctx context.Context) (*oauth2.Token, error) {
	secret, err := c.value("client_secret", c.config.ClientSecret, c.config.ClientSecretFile)
	if err != nil {
		return nil, err
	}
	grant := clientcredentials.Config{ClientID: c.config.ClientID, ClientSecret: secret, TokenURL: c.config.TokenURL, Scopes: c.config.Scopes, EndpointParams: url.Values{}}
	for key, value := range c.config.EndpointParams {
		grant.EndpointParams.Set(key, value)
	}
	return grant.Token(context.WithValue(ctx, oauth2.HTTPClient, c.client))
}

// connect makes the client for an address. Its error names a setting, and quotes no value.
func (f folder) connect(address *url.URL, config httpConfig, mayRedirect bool) (*Endpoint, error) {
	transport, err := f.transport(config.Route)
	if err != nil {
		return nil, err
	}
	transport.ForceAttemptHTTP2 = ptr.Deref(config.EnableHTTP2, true)
	sender := &credentials{folder: f, address: address, config: config, next: transport}
	if config.OAuth2 != nil {
		toIssuer, err := f.transport(config.OAuth2.Route)
		if err != nil {
			return nil, err
		}
		sender.tokens = &clientCredentials{f, config.OAuth2, &http.Client{Transport: toIssuer}, make(chan *oauth2.Token, 1)}
		sender.tokens.last <- nil
	}
	client := &http.Client{Transport: sender}
	if !mayRedirect || !ptr.Deref(config.FollowRedirects, true) {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	return &Endpoint{URL: address, Client: client}, sender.addHeaders(&http.Request{Header: http.Header{}})
}
