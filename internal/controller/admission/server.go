// Package admission holds companion mode's webhooks. One makes the stock controller's new pods the ones that the planner
// wants. The other answers a DaemonSet edit that would remove too many pods: with a warning if the DaemonSet is guarded, and
// otherwise with a refusal. Both fail open: whatever goes wrong, the request passes unchanged.
package admission

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/probe"
)

// Options say where the webhooks listen.
type Options struct {
	// Host is empty for every interface.
	Host string
	// Port is 0 when there are no webhooks.
	Port int
	// Namespace holds the Secret.
	Namespace string
}

// Enabled reports whether there are webhooks.
func (o Options) Enabled() bool { return o.Port != 0 }

// Controller is what the webhooks must know of the controller that they serve.
type Controller struct {
	// StockUsers are the users that the guard names.
	StockUsers     []string
	LeaseNamespace string
}

// Install has a manager serve the webhooks and renew their certificate, whether or not it leads.
func Install(mgr manager.Manager, options Options, controller Controller) error {
	config := rest.CopyConfig(mgr.GetConfig())
	// No rate limit: an admission request that waited for one would time out, and be admitted unchecked.
	config.QPS, config.RateLimiter = -1, nil
	config.WarningHandlerWithContext = rest.NoWarnings{}
	client, err := kube.NewClient(config)
	if err != nil {
		return err
	}
	kept, err := newKeptIndex(config)
	if err != nil {
		return err
	}
	log := mgr.GetLogger().WithName("webhook")
	certificates := &rotator{client: client.Typed, namespace: options.Namespace, log: log}
	server := webhook.NewServer(webhook.Options{
		Host: options.Host, Port: options.Port,
		TLSOpts: []func(*tls.Config){func(c *tls.Config) { c.GetCertificate = certificates.certificate }},
	})
	from := apiSource{Client: client, keptIndex: kept, elected: mgr.Elected(), leaseNamespace: controller.LeaseNamespace}
	server.Register("/pods", &admission.Webhook{Handler: failOpen(podWebhook{from, log, controller.StockUsers}.review, log)})
	server.Register("/daemonsets", &admission.Webhook{Handler: failOpen(daemonSetWebhook{from}.review, log)})
	return errors.Join(mgr.Add(server), mgr.Add(certificates), mgr.Add(kept),
		mgr.AddReadyzCheck("webhook", server.StartedChecker()), mgr.AddReadyzCheck("certificate", certificates.ready))
}

// reviewer answers an admission request, or says why it cannot.
type reviewer func(context.Context, *admission.Request) (admission.Response, error)

// failOpen turns every error into a pass with a warning. The library would answer a panic with a refusal. The
// configuration's timeout is the only one: the context ends when the API server hangs up.
func failOpen(review reviewer, log logr.Logger) admission.HandlerFunc {
	return func(ctx context.Context, request admission.Request) (response admission.Response) {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
			}
			if err != nil {
				log.Error(err, "Letting a request through unchecked", "kind", request.Kind.Kind, "namespace", request.Namespace)
				response = unchanged().WithWarnings(probe.UncheckedWarning + strings.Join(strings.Fields(err.Error()), " "))
			}
		}()
		response, err = review(ctx, &request)
		return response
	}
}

func unchanged() admission.Response { return admission.Allowed("") }
