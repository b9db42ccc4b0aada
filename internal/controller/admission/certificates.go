package admission

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
)

// lifetime is how long a certificate is good for. It is renewed when a third of that is left.
const lifetime = 365 * 24 * time.Hour

// The Secret's keys, beside the usual two.
const (
	nextCertKey   = "next.crt"
	nextKeyKey    = "next.key"
	formerCertKey = "former.crt"
)

// pair is a key and its certificate, in PEM. The certificate is followed by its authority's, which signs no other.
type pair struct{ chain, key []byte }

// keyring is the Secret's content. A certificate is trusted before it is served, as next, and after, as former, so
// that neither the replicas nor the API servers need to change at the same moment.
type keyring struct {
	serving, next pair
	former        []byte
}

func readKeyring(data map[string][]byte) keyring {
	return keyring{
		serving: pair{data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey]},
		next:    pair{data[nextCertKey], data[nextKeyKey]},
		former:  data[formerCertKey],
	}
}

func (k keyring) data() map[string][]byte {
	return map[string][]byte{
		corev1.TLSCertKey: k.serving.chain, corev1.TLSPrivateKeyKey: k.serving.key,
		nextCertKey: k.next.chain, nextKeyKey: k.next.key, formerCertKey: k.former,
	}
}

// renewed returns the keyring after the next step of a renewal, if one is due: first issue a next certificate, and
// then serve it once its authority is in trusted, the bundle that the API servers have had time to load.
func (k keyring) renewed(hosts []string, trusted []byte, now time.Time) (keyring, error) {
	soon := now.Add(lifetime / 3)
	if k.serving.goodFor(hosts, soon) {
		return k, nil
	}
	if !k.next.goodFor(hosts, soon) {
		var err error
		if k.next, err = issue(hosts); err != nil {
			return k, err
		}
	}
	// If the serving certificate is not valid, switch at once.
	if !k.serving.goodFor(hosts, now) || bytes.Contains(trusted, authority(k.next.chain)) {
		k = keyring{serving: k.next, former: k.serving.chain}
	}
	return k, nil
}

// bundle returns the authorities that the API servers must trust.
func (k keyring) bundle() []byte {
	return slices.Concat(authority(k.former), authority(k.serving.chain), authority(k.next.chain))
}

// authority returns the last certificate of a chain; nothing if the chain cannot be read.
func authority(chain []byte) []byte {
	certificates, err := cert.ParseCertsPEM(chain)
	if err != nil {
		return nil
	}
	encoded, _ := cert.EncodeCertificates(certificates[len(certificates)-1]) // It writes to memory.
	return encoded
}

// goodFor reports whether a client that trusts the pair's authority would accept it for every host at that time.
func (p pair) goodFor(hosts []string, at time.Time) bool {
	parsed, err := tls.X509KeyPair(p.chain, p.key)
	if err != nil {
		return false
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority(p.chain))
	return !slices.ContainsFunc(hosts, func(host string) bool {
		_, err := parsed.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: at})
		return err != nil
	})
}

func issue(hosts []string) (pair, error) {
	options := cert.SelfSignedCertKeyOptions{Host: hosts[0], MaxAge: lifetime}
	for _, host := range hosts[1:] {
		if ip := net.ParseIP(host); ip != nil {
			options.AlternateIPs = append(options.AlternateIPs, ip)
		} else {
			options.AlternateDNS = append(options.AlternateDNS, host)
		}
	}
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(options)
	if err != nil {
		return pair{}, fmt.Errorf("make a certificate for %v: %w", hosts, err)
	}
	return pair{chain, key}, nil
}
