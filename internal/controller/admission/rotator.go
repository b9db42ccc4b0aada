package admission

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/probe"
)

const (
	// checkInterval is the pause between checks, and so the time that API servers get to learn a new authority.
	checkInterval = 10 * time.Second
	retryInterval = time.Second
)

// rotator keeps a certificate in the Secret, serves it, and has both configurations trust it. Every replica runs one;
// resource versions settle their races.
type rotator struct {
	client    kubernetes.Interface
	namespace string
	log       logr.Logger

	serving atomic.Pointer[tls.Certificate]
	// trusted is the bundle that the last check left in the configurations.
	trusted []byte
}

var errNoCertificate = errors.New("the webhooks have no certificate yet")

func (r *rotator) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if serving := r.serving.Load(); serving != nil {
		return serving, nil
	}
	return nil, errNoCertificate
}

func (r *rotator) ready(*http.Request) error {
	_, err := r.certificate(nil)
	return err
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*rotator) NeedLeaderElection() bool { return false }

// Start checks the certificate until the context ends.
func (r *rotator) Start(ctx context.Context) error {
	var reported string
	for {
		pause := retryInterval
		switch err := r.check(ctx); {
		case err == nil:
			pause, reported = checkInterval, ""
		case ctx.Err() != nil || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		case err.Error() != reported:
			reported = err.Error()
			r.log.Error(err, "Could not keep the certificate current; trying again")
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

func (r *rotator) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkInterval)
	defer cancel()
	// The configurations are read before the Secret, so that a bundle from an older Secret never overwrites a newer one.
	registered, err := r.registrations(ctx)
	if err != nil {
		return err
	}
	hosts := hostsOf(registered)
	if len(hosts) == 0 {
		return fmt.Errorf("no webhook configuration is named %s; install them, or leave out --webhook-port", probe.ConfigurationName)
	}
	keys, err := r.renew(ctx, hosts)
	if err != nil {
		return fmt.Errorf("keep Secret %s/%s: %w", r.namespace, probe.SecretName, err)
	}
	serving, err := tls.X509KeyPair(keys.serving.chain, keys.serving.key)
	if err != nil {
		return fmt.Errorf("load the certificate: %w", err)
	}
	before := r.serving.Swap(&serving)
	if before == nil || !before.Leaf.Equal(serving.Leaf) {
		r.log.Info("Serving a certificate", "hosts", hosts, "expires", serving.Leaf.NotAfter)
	}
	bundle := keys.bundle()
	r.trusted = nil
	for _, registration := range registered {
		if err := registration.trust(ctx, bundle); err != nil {
			return fmt.Errorf("set the caBundle of %s: %w", probe.ConfigurationName, err)
		}
	}
	r.trusted = bundle
	return nil
}

func (r *rotator) renew(ctx context.Context, hosts []string) (keyring, error) {
	secrets := r.client.CoreV1().Secrets(r.namespace)
	secret, err := secrets.Get(ctx, probe.SecretName, metav1.GetOptions{})
	absent := apierrors.IsNotFound(err)
	if absent {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: probe.SecretName}}
	} else if err != nil {
		return keyring{}, err
	}
	stored := readKeyring(secret.Data)
	keys, err := stored.renewed(hosts, r.trusted, time.Now())
	if err != nil || maps.EqualFunc(stored.data(), keys.data(), bytes.Equal) {
		return keys, err
	}
	secret.Data = keys.data()
	if absent {
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: kube.FieldManager})
	} else {
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: kube.FieldManager})
	}
	return keys, err
}

// registration is a webhook configuration of either kind.
type registration struct {
	// clients point into the object that store writes.
	clients []*registrationv1.WebhookClientConfig
	store   func(context.Context) error
}

// registrations returns the configurations that exist: either webhook works without the other.
func (r *rotator) registrations(ctx context.Context) ([]registration, error) {
	api := r.client.AdmissionregistrationV1()
	pods, errPods := register(ctx, api.MutatingWebhookConfigurations(), func(c *registrationv1.MutatingWebhookConfiguration) []*registrationv1.WebhookClientConfig {
		return reduce(c.Webhooks, func(w *registrationv1.MutatingWebhook) *registrationv1.WebhookClientConfig { return &w.ClientConfig })
	})
	daemonSets, errDaemonSets := register(ctx, api.ValidatingWebhookConfigurations(), func(c *registrationv1.ValidatingWebhookConfiguration) []*registrationv1.WebhookClientConfig {
		return reduce(c.Webhooks, func(w *registrationv1.ValidatingWebhook) *registrationv1.WebhookClientConfig { return &w.ClientConfig })
	})
	return []registration{pods, daemonSets}, errors.Join(errPods, errDaemonSets)
}

type configurations[C any] interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (C, error)
	Update(ctx context.Context, configuration C, options metav1.UpdateOptions) (C, error)
}

func register[C any](ctx context.Context, api configurations[C], clients func(C) []*registrationv1.WebhookClientConfig) (registration, error) {
	object, err := api.Get(ctx, probe.ConfigurationName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return registration{}, nil
	}
	if err != nil {
		return registration{}, fmt.Errorf("read a webhook configuration: %w", err)
	}
	return registration{clients: clients(object), store: func(ctx context.Context) error {
		_, err := api.Update(ctx, object, metav1.UpdateOptions{FieldManager: kube.FieldManager})
		return err
	}}, nil
}

func (g registration) trust(ctx context.Context, bundle []byte) error {
	stale := false
	for _, client := range g.clients {
		stale = stale || !bytes.Equal(client.CABundle, bundle)
		client.CABundle = bundle
	}
	if !stale {
		return nil
	}
	return g.store(ctx)
}

// hostsOf returns the names by which the API server calls the webhooks.
func hostsOf(registered []registration) []string {
	hosts := map[string]bool{}
	for _, registration := range registered {
		for _, client := range registration.clients {
			if service := client.Service; service != nil {
				hosts[service.Name+"."+service.Namespace+".svc"] = true
			} else if address, err := url.Parse(*client.URL); err == nil {
				hosts[address.Hostname()] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(hosts))
}
