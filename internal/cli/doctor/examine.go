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

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/deploy"
	"rollcall.dev/rollcall/internal/buildinfo"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/kube/rights"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// requestTimeout is longer than the API server waits for a webhook that does not answer.
const requestTimeout = 40 * time.Second

// collector gathers Facts from the API server.
type collector struct {
	Facts

	client *kube.Client
	// daemonSets holds the DaemonSets with their templates, which the dry runs need.
	daemonSets map[types.NamespacedName]*cluster.DaemonSet
}

// Examine looks at a cluster, and changes nothing in it. It fails only if the API server does not answer: a forbidden
// read is recorded in the facts. The user's rights are checked in the namespace.
func Examine(ctx context.Context, config *rest.Config, namespace string) (*Facts, error) {
	x := &collector{Facts: Facts{Version: buildinfo.Read().Version, Namespace: namespace}}
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout, config.WarningHandlerWithContext = -1, cmp.Or(config.Timeout, requestTimeout), rest.NoWarnings{}
	// The API server's time is used, because a workstation's clock may be off by more than a Lease lasts.
	var serverTime atomic.Pointer[time.Time]
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dateRecorder{next, &serverTime} })
	var err error
	if x.client, err = kube.NewClient(config); err != nil {
		return nil, err
	}
	if err := x.client.CheckServer(ctx); err != nil {
		return nil, err
	}
	inParallel(
		func() { x.User = rights.WhoAmI(ctx, x.client.Typed).Username },
		func() { x.UserRights = seen(x.reviewUser(ctx)) },
		func() { x.Deployments = seen(x.readDeployments(ctx)) },
		func() { x.ControllerManagers = x.readControllerManagers(ctx) },
		func() { x.PolicyCRD = x.readCRD(ctx, v1alpha1.PolicyResource, deploy.PolicyCRD) },
		func() { x.ClusterPolicyCRD = x.readCRD(ctx, v1alpha1.ClusterPolicyResource, deploy.ClusterPolicyCRD) },
		func() { x.Guard = seen(x.readGuard(ctx)) },
		func() { x.DeletionLogCRD = x.readCRD(ctx, v1alpha1.DeletionLogResource, deploy.DeletionLogCRD) },
		func() { x.readWebhooks(ctx) },
	)
	x.readStatuses(ctx)
	x.awaitLeader(ctx, func() {
		x.Leases = seen(x.readLeases(ctx))
		x.Now = ptr.Deref(serverTime.Load(), time.Now())
	})
	inParallel(func() { x.reviewController(ctx) }, func() { x.tryWebhooks(ctx) }, func() { x.Protection = seen(x.readProtection(ctx, config)) })
	x.readNotifications(ctx)
	return &x.Facts, ctx.Err()
}

// poll calls done at once and then every second, until it returns true or 5 seconds of pauses have passed. A working
// controller updates a status, or takes a free Lease, sooner than that.
func poll(ctx context.Context, done func() bool) {
	// The facts say what was not reached in time, and Examine returns ctx's error.
	_ = wait.ExponentialBackoffWithContext(ctx, wait.Backoff{Duration: time.Second, Steps: 6}, func(context.Context) (bool, error) { return done(), nil })
}

func inParallel(reads ...func()) {
	var group sync.WaitGroup
	for _, read := range reads {
		group.Go(read)
	}
	group.Wait()
}

// dateRecorder stores the Date header of each response.
type dateRecorder struct {
	next   http.RoundTripper
	latest *atomic.Pointer[time.Time]
}

func (d dateRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	if err == nil {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			d.latest.Store(&date)
		}
	}
	return response, err
}

var crdResource = apischema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

func (x *collector) readCRD(ctx context.Context, resource apischema.GroupVersionResource, shipped []byte) CRD {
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

func (x *collector) reviewUser(ctx context.Context) (all []CommandRights, err error) {
	all = commandRights(x.Namespace)
	for i := range all {
		if all[i].Missing, err = rights.OfSelf(x.client.Typed).Missing(ctx, all[i].Missing); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (x *collector) reviewController(ctx context.Context) {
	profile, leaseNamespace := x.installed()
	if profile == nil || profile.User == "" {
		return
	}
	setup := rights.Setup{
		Mode: profile.Mode, LeaseNamespace: leaseNamespace, WebhookNamespace: profile.WebhookNamespace,
		Policies: x.PolicyCRD.Served.Value, ClusterPolicies: x.ClusterPolicyCRD.Served.Value, NodeActions: len(profile.NodeActions) > 0,
	}
	if setup.WebhookNamespace != "" {
		// Only the metadata is fetched: doctor must not read the private key.
		err := x.client.Typed.CoreV1().RESTClient().Get().Namespace(setup.WebhookNamespace).Resource("secrets").Name(probe.SecretName).
			SetHeader("Accept", fmt.Sprintf("%s;as=PartialObjectMetadata;g=%s;v=v1", runtime.ContentTypeJSON, metav1.GroupName)).Do(ctx).Error()
		setup.SecretExists = !apierrors.IsNotFound(err)
	}
	reviewer := rights.Of(x.client.Typed, authenticationv1.UserInfo{Username: profile.User, Groups: profile.Groups})
	x.MissingToKeep = seen(reviewer.Missing(ctx, rights.ConfigMaps()))
	if x.Missing = seen(reviewer.Missing(ctx, rights.Controller(setup))); x.DeletionLogCRD.Served.Value {
		x.MissingToRecord = seen(reviewer.Missing(ctx, rights.DeletionRecord()))
	}
}
