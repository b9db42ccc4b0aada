package admission

import (
	"bytes"
	"cmp"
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
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/probe"
)

const (
	// checkInterval is the pause between checks, and so the time that API servers get to learn a new authority.
	checkInterval = 10 * time.Second
	retryInterval = time.Second
)

// rotator keeps a certificate in the Secret, serves it, and sets the caBundle of both webhook configurations. Every
// replica runs one; resource versions settle their races.
//
// The cert-controller library is not used, because it serves from a mounted Secret, and so waits for the kubelet to
// update the volume. This needs no volume, and has the API servers trust a new authority before it is used.
type rotator struct {
	client    kubernetes.Interface
	namespace string
	log       logr.Logger

	serving atomic.Pointer[tls.Certificate]
	// trusted is the bundle that the last check left in the configurations.
	trusted []byte
}

func (r *rotator) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if serving := r.serving.Load(); serving != nil {
		return serving, nil
	}
	return nil, errors.New("the webhooks have no certificate yet")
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
	api := r.client.AdmissionregistrationV1()
	mutating, errMutating := api.MutatingWebhookConfigurations().Get(ctx, probe.ConfigurationName, metav1.GetOptions{})
	validating, errValidating := api.ValidatingWebhookConfigurations().Get(ctx, probe.ConfigurationName, metav1.GetOptions{})
	// Either webhook works without the other. A missing configuration comes back empty.
	if err := cmp.Or(client.IgnoreNotFound(errMutating), client.IgnoreNotFound(errValidating)); err != nil {
		return fmt.Errorf("read a webhook configuration: %w", err)
	}
	pods := reduce(mutating.Webhooks, func(w *registrationv1.MutatingWebhook) *registrationv1.WebhookClientConfig { return &w.ClientConfig })
	daemonSets := reduce(validating.Webhooks, func(w *registrationv1.ValidatingWebhook) *registrationv1.WebhookClientConfig { return &w.ClientConfig })
	hosts := hostsOf(slices.Concat(pods, daemonSets))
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
	bundle, update := keys.bundle(), metav1.UpdateOptions{FieldManager: kube.FieldManager}
	r.trusted = nil
	if setCABundle(pods, bundle) {
		_, err = api.MutatingWebhookConfigurations().Update(ctx, mutating, update)
	}
	if err == nil && setCABundle(daemonSets, bundle) {
		_, err = api.ValidatingWebhookConfigurations().Update(ctx, validating, update)
	}
	if err != nil {
		return fmt.Errorf("set the caBundle of %s: %w", probe.ConfigurationName, err)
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

// setCABundle gives webhooks a bundle, and reports whether that changed any.
func setCABundle(configs []*registrationv1.WebhookClientConfig, bundle []byte) (changed bool) {
	for _, config := range configs {
		changed = changed || !bytes.Equal(config.CABundle, bundle)
		config.CABundle = bundle
	}
	return changed
}

// hostsOf returns the names by which the API server calls the webhooks.
func hostsOf(configs []*registrationv1.WebhookClientConfig) []string {
	hosts := sets.New[string]()
	for _, config := range configs {
		if service := config.Service; service != nil {
			hosts.Insert(service.Name + "." + service.Namespace + ".svc")
		} else if address, err := url.Parse(*config.URL); err == nil {
			hosts.Insert(address.Hostname())
		}
	}
	return sets.List(hosts)
}
