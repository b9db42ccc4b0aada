// Package live reads a cluster through the API server for the commands, once or continuously.
package live

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/model/cluster"
)

// Read reads a cluster once. It needs the right to list nodes and DaemonSets;
// whatever else is forbidden is listed in Unseen.
func Read(ctx context.Context, config *rest.Config, scope snapshot.Scope) (*snapshot.Snapshot, error) {
	c, err := open(ctx, config, scope)
	if err != nil {
		return nil, err
	}
	return c.update().Snapshot, nil
}

// liveCluster is the state behind live snapshots.
type liveCluster struct {
	scope   snapshot.Scope
	feeds   []*feed
	mutex   sync.Mutex
	changed chan struct{}
}

// open lists every feed, in parallel.
func open(ctx context.Context, config *rest.Config, scope snapshot.Scope) (*liveCluster, error) {
	feeds, err := newFeeds(config, scope)
	if err != nil {
		return nil, fmt.Errorf("connect to the cluster: %w", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, f := range feeds {
		group.Go(func() (err error) {
			f.contents, err = f.read(ctx)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return &liveCluster{scope: scope, feeds: feeds, changed: make(chan struct{}, 1)}, nil
}

func newFeeds(config *rest.Config, scope snapshot.Scope) ([]*feed, error) {
	config = rest.CopyConfig(config)
	// Each feed has one request in flight; a rate limit would only slow paging.
	config.QPS, config.RateLimiter = -1, nil
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	apps, err := appsclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	untyped, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}

	namespace := scope.Namespace
	pods := &feed{part: snapshot.Pods, source: collect("pods", namespace, core.Pods(namespace))}
	if namespace != "" && !scope.NamespacePodsOnly {
		pods.source, pods.narrower = collect("pods", "", core.Pods("")), pods.source
	}
	daemonSets := untyped.Resource(cluster.Resource)
	policies := untyped.Resource(v1alpha1.PolicyResource)
	feeds := []*feed{
		{source: collect("nodes", "", core.Nodes())},
		{source: collect("daemonsets", namespace, daemonSets.Namespace(namespace))},
		pods,
		{part: snapshot.Revisions, source: collect("controllerrevisions", namespace, apps.ControllerRevisions(namespace))},
		{part: snapshot.Policies, source: collect("daemonsetpolicies", namespace, policies.Namespace(namespace)), absent: crdsAbsent(core.RESTClient())},
		{part: snapshot.Events, source: collect("events", namespace, core.Events(namespace))},
	}
	if !scope.Includes(snapshot.NodeEventNamespace) {
		events := collect("events", snapshot.NodeEventNamespace, core.Events(snapshot.NodeEventNamespace))
		events.fields = "involvedObject.kind=Node"
		feeds = append(feeds, &feed{part: snapshot.NodeEvents, source: events})
	}
	return withDeletions(feeds, scope, untyped, core.RESTClient()), nil
}

// crdsAbsent asks discovery, which every user may: a list of a resource
// that does not exist is forbidden to most users, rather than not found.
func crdsAbsent(api rest.Interface) func(context.Context) bool {
	return func(ctx context.Context) bool {
		err := api.Get().AbsPath("/apis", v1alpha1.GroupVersion.String()).Timeout(pageTimeout).Do(ctx).Error()
		return apierrors.IsNotFound(err)
	}
}

// update builds a snapshot of what the feeds hold now.
func (c *liveCluster) update() Update {
	var update Update
	var objects []metav1.Object
	var unseen snapshot.Unseen
	c.mutex.Lock()
	for _, f := range c.feeds {
		objects = slices.AppendSeq(objects, maps.Values(f.objects))
		if f.gap != nil {
			unseen = append(unseen, *f.gap)
		}
		if update.Lost == nil {
			update.Lost = f.lost
		}
	}
	c.mutex.Unlock()
	update.Snapshot = snapshot.New(slices.Values(objects), c.scope)
	update.Snapshot.Time, update.Snapshot.Unseen = time.Now(), unseen
	return update
}
