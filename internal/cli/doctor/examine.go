package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/deploy"
	"rollcall.dev/rollcall/internal/buildinfo"
	"rollcall.dev/rollcall/internal/controller/admission"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/rights"
)

// requestTimeout outlasts a webhook that does not answer.
const requestTimeout = 40 * time.Second

// examination is the gathering of facts.
type examination struct {
	Facts

	client *kube.Client
	clock  serverClock
	// daemonSets are whole, for the dry runs.
	daemonSets map[types.NamespacedName]*unstructured.Unstructured
}

// Examine looks at a cluster, and changes nothing in it. It fails only if the API server does not answer: what it may
// not see is among the facts. The user's rights are checked in the namespace.
func Examine(ctx context.Context, config *rest.Config, namespace string) (*Facts, error) {
	x := &examination{Facts: Facts{Version: buildinfo.Read().Version, Namespace: namespace}}
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout, config.WarningHandlerWithContext = -1, cmp.Or(config.Timeout, requestTimeout), rest.NoWarnings{}
	config.Wrap(x.clock.listen)
	var err error
	if x.client, err = kube.NewClient(config); err != nil {
		return nil, err
	}
	if err := x.client.CheckServer(ctx); err != nil {
		return nil, err
	}
	together(
		func() { x.User = rights.WhoAmI(ctx, x.client.Typed).Name },
		func() { x.Abilities = seen(x.readAbilities(ctx)) },
		func() { x.Deployments = seen(x.readDeployments(ctx)) },
		func() { x.Managers = x.readManagers(ctx) },
		func() { x.PolicyCRD = x.readCRD(ctx, v1alpha1.PolicyResource, deploy.PolicyCRD) },
		func() { x.DeletionLogCRD = x.readCRD(ctx, v1alpha1.DeletionLogResource, deploy.DeletionLogCRD) },
		func() { x.readWebhooks(ctx) },
	)
	x.readStatuses(ctx)
	x.awaitLeader(ctx, func() {
		x.Leases = seen(x.readLeases(ctx))
		x.Now = x.clock.now()
	})
	together(func() { x.reviewController(ctx) }, func() { x.tryWebhooks(ctx) })
	return &x.Facts, ctx.Err()
}

func together(reads ...func()) {
	var group sync.WaitGroup
	for _, read := range reads {
		group.Go(read)
	}
	group.Wait()
}

// serverClock is the API server's time as of its last answer. A workstation's clock may be off by more than a Lease lasts.
type serverClock struct{ latest atomic.Pointer[time.Time] }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (c *serverClock) listen(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err == nil {
			if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
				c.latest.Store(&date)
			}
		}
		return response, err
	})
}

func (c *serverClock) now() time.Time {
	if latest := c.latest.Load(); latest != nil {
		return *latest
	}
	return time.Now()
}

var crdResource = apischema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

func (x *examination) readCRD(ctx context.Context, resource apischema.GroupVersionResource, shipped []byte) CRD {
	crd := CRD{Name: resource.GroupResource().String(), Served: seen(x.client.Serves(ctx, resource))}
	object, err := x.client.Dynamic.Resource(crdResource).Get(ctx, crd.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return crd
	}
	var installed, wanted definition
	if err == nil {
		err = errors.Join(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &installed), yaml.Unmarshal(shipped, &wanted))
	}
	if crd.Definition.Err = err; err == nil {
		crd.Definition.Value = installed.compare(&wanted)
	}
	return crd
}

func (x *examination) readAbilities(ctx context.Context) (all []Ability, err error) {
	all = abilities(x.Namespace)
	for i := range all {
		if all[i].Lacking, err = rights.OfSelf(x.client.Typed).Missing(ctx, all[i].Lacking); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (x *examination) reviewController(ctx context.Context) {
	profile, leaseNamespace := x.installed()
	if profile == nil || profile.User == "" {
		return
	}
	setup := rights.Setup{Mode: profile.Mode, LeaseNamespace: leaseNamespace, WebhookNamespace: profile.WebhookNamespace, Policies: x.PolicyCRD.Served.Value}
	if setup.WebhookNamespace != "" {
		// Only the metadata is fetched: the key has no business here.
		err := x.client.Typed.CoreV1().RESTClient().Get().Namespace(setup.WebhookNamespace).Resource("secrets").Name(admission.SecretName).
			SetHeader("Accept", fmt.Sprintf("%s;as=PartialObjectMetadata;g=%s;v=v1", runtime.ContentTypeJSON, metav1.GroupName)).Do(ctx).Error()
		setup.SecretExists = !apierrors.IsNotFound(err)
	}
	judge := rights.Of(x.client.Typed, rights.User{Name: profile.User, Groups: profile.Groups})
	if x.Lacking = seen(judge.Missing(ctx, rights.Controller(setup))); x.DeletionLogCRD.Served.Value {
		x.LackingToRecord = seen(judge.Missing(ctx, rights.DeletionRecord()))
	}
}
