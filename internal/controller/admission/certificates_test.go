package admission

import (
	"bytes"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"
)

var hosts = []string{"127.0.0.1", "rollcall-webhook.kube-system.svc"}

func trusts(bundle []byte, p pair) bool {
	return len(p.chain) > 0 && bytes.Contains(bundle, authority(p.chain))
}

func TestUnusableCertificateIsReplacedAtOnce(t *testing.T) {
	other := must(issue(hosts[:1]))
	var expired pair
	var err error
	if expired.chain, expired.key, err = cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{
		Host: hosts[0], AlternateDNS: hosts[1:], MaxAge: time.Minute, // It dates from an hour ago.
	}); err != nil {
		t.Fatal(err)
	}
	for name, serving := range map[string]pair{
		"none": {}, "garbage": {[]byte("a"), []byte("b")}, "for another host": other, "expired": expired, "with another's key": {other.chain, expired.key},
	} {
		keys := must(keyring{serving: serving}.renewed(hosts, nil, time.Now()))
		if !keys.serving.goodFor(hosts, time.Now().Add(lifetime/2)) || !trusts(keys.bundle(), keys.serving) {
			t.Errorf("%s: the result cannot be served", name)
		}
	}
}

func TestCertificateIsTrustedBeforeAndAfterItIsServed(t *testing.T) {
	var old pair
	var err error
	if old.chain, old.key, err = cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{
		Host: hosts[0], AlternateDNS: hosts[1:], MaxAge: lifetime / 4,
	}); err != nil {
		t.Fatal(err)
	}
	step := func(k keyring, trusted []byte) keyring {
		return readKeyring(must(k.renewed(hosts, trusted, time.Now())).data())
	}
	start := keyring{serving: old}
	staged := step(start, start.bundle())
	if !bytes.Equal(staged.serving.chain, old.chain) || !trusts(staged.bundle(), old) || !trusts(staged.bundle(), staged.next) {
		t.Fatal("the new certificate was not staged beside the old one")
	}
	if waiting := step(staged, start.bundle()); !bytes.Equal(waiting.serving.chain, old.chain) || !bytes.Equal(waiting.next.chain, staged.next.chain) {
		t.Fatal("the keyring changed before the API servers had the new authority")
	}
	done := step(staged, staged.bundle())
	if !bytes.Equal(done.serving.chain, staged.next.chain) || !bytes.Equal(done.bundle(), staged.bundle()) {
		t.Fatal("the new certificate is not served, or the bundle changed with it")
	}
	if later := step(done, done.bundle()); !bytes.Equal(later.serving.chain, done.serving.chain) || later.next.chain != nil {
		t.Fatal("a fresh certificate was renewed")
	}
}
