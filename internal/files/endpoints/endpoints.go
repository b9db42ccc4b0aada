// Package endpoints reads the operator's file of the addresses that gates may ask and that get notifications, and of the
// credentials for them. Any of its values may be a secret, so no error quotes one.
package endpoints

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"rollcall.dev/rollcall/internal/analysis/notice"
	"rollcall.dev/rollcall/internal/files/manifest"
)

// maxSize is that of a Secret.
const maxSize = 1 << 20

// ErrUnreadable means that the file, or one that it names, cannot be read.
var ErrUnreadable = errors.New("the file cannot be read")

// File is the endpoints that the operator has given. Its zero value has none.
type File struct {
	// Prometheus is nil when there is none.
	Prometheus *Endpoint
	// Gates are by name.
	Gates map[string]*Endpoint
	// Notifications go to these receivers, which know the cluster as Cluster.
	Notifications []Receiver
	Cluster       notice.Cluster
}

// Endpoint is an address, and a client with the credentials for it.
type Endpoint struct {
	URL    *url.URL
	Client *http.Client
}

// These types give the file's format, which is checked against them.
type (
	document struct {
		Prometheus *server `yaml:"prometheus"`
		Gates      []gate  `yaml:"gates"`

		Notifications []notification  `yaml:"notifications"`
		ClusterName   located[string] `yaml:"clusterName"`
		KubeContext   located[string] `yaml:"kubeContext"`
	}
	server struct {
		URL        located[string]     `yaml:"url"`
		HTTPConfig located[httpConfig] `yaml:"httpConfig"`
	}
	gate struct {
		Name   located[string] `yaml:"name"`
		Server server          `yaml:",inline"`
	}
)

var gateName = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_.]{0,62}$`)

// Load reads a file, and checks all of it that can be checked without a request.
func Load(path string) (File, error) {
	data, err := read(path)
	if err != nil {
		return File{}, &manifest.Error{Place: manifest.Place{File: path}, Cause: err.Error()}
	}
	file, fault := parse(data, filepath.Dir(path))
	if fault != nil {
		fault.Place.File = path
		return File{}, fault
	}
	return file, nil
}

// read returns a text file in UTF-8. It leaves the path out of its error.
func read(path string) (data []byte, err error) {
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxSize+1))
	}
	if inPath, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, inPath.Err)
	}
	if len(data) > maxSize {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	return data, err
}

func parse(data []byte, dir string) (file File, fault *manifest.Error) {
	root, fault := parseYAML(data)
	if fault != nil {
		return file, fault
	}
	var doc document
	if fault := decode(root, &doc, dir); fault != nil {
		return file, fault
	}
	if doc.Prometheus != nil {
		if file.Prometheus, fault = doc.Prometheus.open(member(root, "prometheus"), dir, true); fault != nil {
			return file, fault
		}
	}
	file.Gates = map[string]*Endpoint{}
	for i, g := range doc.Gates {
		switch entry := member(root, "gates").Content[i]; {
		case g.Name.line == 0:
			return file, refuse(entry.Line, "the gate has no name", "add the name by which policies are to refer to it")
		case !gateName.MatchString(g.Name.value):
			return file, refuse(g.Name.line, "the name is not one that a policy can give", "use up to 63 letters, digits, dashes, dots and underscores")
		case file.Gates[g.Name.value] != nil:
			return file, refuse(g.Name.line, fmt.Sprintf("an earlier gate is named %q too", g.Name.value), "rename one")
		default:
			if file.Gates[g.Name.value], fault = g.Server.open(entry, dir, false); fault != nil {
				return file, fault
			}
		}
	}
	fault = file.readNotifications(&doc, root, dir)
	return file, fault
}

func (s *server) open(entry *yaml.Node, dir string, mayRedirect bool) (*Endpoint, *manifest.Error) {
	if s.URL.line == 0 {
		return nil, refuse(entry.Line, "the entry has no url", "add one")
	}
	address, ok := parseAddress(s.URL.value)
	if !ok {
		return nil, refuse(s.URL.line, "url is not an http or https address", "write it like https://example.com/path, and put a password in httpConfig")
	}
	endpoint, err := folder(dir).connect(address, s.HTTPConfig.value, mayRedirect)
	if err != nil {
		return nil, refuse(s.HTTPConfig.line, "httpConfig cannot be used: "+err.Error(), "")
	}
	return endpoint, nil
}

// At returns the endpoint at an address, which is reached through the proxy that the environment names, if any.
func At(address string) (*Endpoint, error) {
	parsed, ok := parseAddress(address)
	if !ok {
		return nil, errors.New("it must be an address such as http://prometheus.monitoring:9090")
	}
	return folder("").connect(parsed, httpConfig{Route: route{ProxyFromEnvironment: true}}, true)
}

func parseAddress(address string) (*url.URL, bool) {
	parsed, err := url.Parse(address)
	return parsed, err == nil && parsed.Hostname() != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

func refuse(line int, cause, fix string) *manifest.Error {
	return &manifest.Error{Place: manifest.Place{Line: line}, Cause: cause, Fix: fix}
}
