package endpoints

import (
	"crypto/tls"
	"errors"
	"net/url"

	"go.yaml.in/yaml/v3"
)

// These types have the keys of Prometheus' HTTP client settings. Its own package for them links in an HTML template, which keeps
// the linker from dropping unused code, and so makes the program half as large again.
type (
	httpConfig struct {
		BasicAuth       *basicAuth        `yaml:"basic_auth"`
		Authorization   *authorization    `yaml:"authorization"`
		OAuth2          *oauth2Config     `yaml:"oauth2"`
		BearerToken     string            `yaml:"bearer_token"`
		BearerTokenFile string            `yaml:"bearer_token_file"`
		Headers         map[string]header `yaml:"http_headers"`
		FollowRedirects *bool             `yaml:"follow_redirects"`
		EnableHTTP2     *bool             `yaml:"enable_http2"`
		Route           route             `yaml:",inline"`
	}
	basicAuth struct {
		Username     string `yaml:"username"`
		UsernameFile string `yaml:"username_file"`
		Password     string `yaml:"password"`
		PasswordFile string `yaml:"password_file"`
	}
	authorization struct {
		Type            string `yaml:"type"`
		Credentials     string `yaml:"credentials"`
		CredentialsFile string `yaml:"credentials_file"`
	}
	oauth2Config struct {
		ClientID         string            `yaml:"client_id"`
		ClientSecret     string            `yaml:"client_secret"`
		ClientSecretFile string            `yaml:"client_secret_file"`
		TokenURL         string            `yaml:"token_url"`
		Scopes           []string          `yaml:"scopes"`
		EndpointParams   map[string]string `yaml:"endpoint_params"`
		Route            route             `yaml:",inline"`
	}
	header struct {
		Values  []string `yaml:"values"`
		Secrets []string `yaml:"secrets"`
		Files   []string `yaml:"files"`
	}
	// route is how a server is reached.
	route struct {
		TLS                  tlsConfig           `yaml:"tls_config"`
		ProxyURL             address             `yaml:"proxy_url"`
		NoProxy              string              `yaml:"no_proxy"`
		ProxyFromEnvironment bool                `yaml:"proxy_from_environment"`
		ProxyConnectHeader   map[string][]string `yaml:"proxy_connect_header"`
	}
	tlsConfig struct {
		CA                 string     `yaml:"ca"`
		CAFile             string     `yaml:"ca_file"`
		Cert               string     `yaml:"cert"`
		CertFile           string     `yaml:"cert_file"`
		Key                string     `yaml:"key"`
		KeyFile            string     `yaml:"key_file"`
		ServerName         string     `yaml:"server_name"`
		InsecureSkipVerify bool       `yaml:"insecure_skip_verify"`
		MinVersion         tlsVersion `yaml:"min_version"`
		MaxVersion         tlsVersion `yaml:"max_version"`
	}
	address    struct{ url *url.URL }
	tlsVersion uint16
)

func (a *address) UnmarshalYAML(node *yaml.Node) (err error) {
	if a.url, err = url.Parse(node.Value); err != nil || a.url.Host == "" {
		return errors.New("no address")
	}
	return nil
}

func (v *tlsVersion) UnmarshalYAML(node *yaml.Node) error {
	versions := map[string]tlsVersion{"TLS10": tls.VersionTLS10, "TLS11": tls.VersionTLS11, "TLS12": tls.VersionTLS12, "TLS13": tls.VersionTLS13}
	if *v = versions[node.Value]; *v == 0 {
		return errors.New("no version")
	}
	return nil
}

func (c *httpConfig) UnmarshalYAML(node *yaml.Node) error {
	type plain httpConfig
	if err := node.Decode((*plain)(c)); err != nil {
		return err
	}
	credentials := 0
	for _, given := range []bool{c.BasicAuth != nil, c.Authorization != nil, c.OAuth2 != nil, c.BearerToken != "", c.BearerTokenFile != ""} {
		if given {
			credentials++
		}
	}
	switch {
	case credentials > 1:
		return errors.New("at most one of basic_auth, authorization, oauth2, bearer_token and bearer_token_file may be given")
	case c.OAuth2 != nil && (c.OAuth2.ClientID == "" || c.OAuth2.TokenURL == ""):
		return errors.New("oauth2 needs client_id and token_url")
	case c.Route.ProxyURL.url != nil && c.Route.ProxyFromEnvironment:
		return errors.New("at most one of proxy_url and proxy_from_environment may be given")
	default:
		return nil
	}
}
