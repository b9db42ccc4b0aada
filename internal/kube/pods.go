package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/redact"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/work"
)

// ErrGone means that the pod to delete was no longer there.
var ErrGone = errors.New("the pod was gone already")

// ErrStale means that a deletion was not made, because its reason may no longer hold.
var ErrStale = errors.New("the watch is behind")

// ErrPodChanged is the ErrStale of a deletion with OnlyIfUnready.
var ErrPodChanged = fmt.Errorf("%w: the pod has just changed, and may be Ready by now", ErrStale)

// NewPodName returns a random name for a daemon pod.
func NewPodName(ds *cluster.DaemonSet) string {
	return revision.PodName(ds, rand.String(revision.SuffixLength))
}

// Do sends the request for one action. OutcomeOf classifies its error, which has no value of the template.
// Call MayAdopt before an Adopt.
func (c *Client) Do(ctx context.Context, ds *cluster.DaemonSet, action work.Action) error {
	err := c.do(ctx, ds, action)
	if err == nil || action.Op.ActsOnNode() {
		return err
	}
	template := ds.Template
	if action.Op == work.Create {
		template = action.Revision.Template
	}
	return redact.Hide.Secrets(template.Raw).ScrubError(err)
}

func (c *Client) do(ctx context.Context, ds *cluster.DaemonSet, action work.Action) error {
	switch action.Op {
	case work.Create:
		return c.createPod(ctx, ds, action)
	case work.CreateHelper:
		return c.createHelper(ctx, ds, action.Helper)
	case work.Delete, work.DeleteHelper:
		return c.deletePod(ctx, ds.Namespace, action)
	case work.PatchNode:
		return c.PatchNode(ctx, action.Node, action.Patch)
	case work.Evict:
		return c.Evict(ctx, &action.Pod.Meta)
	case work.Adopt:
		return c.patchPod(ctx, action.Pod, adoptPatch(ds, action.Pod.UID))
	case work.Release:
		return c.patchPod(ctx, action.Pod, releasePatch(ds, action.Pod.UID))
	case work.Mark:
		return c.patchPod(ctx, action.Pod, markPatch(action.Pod, new(ds.MarkValue())))
	case work.Unmark:
		return c.patchPod(ctx, action.Pod, markPatch(action.Pod, nil))
	case work.Relabel:
		labels := map[string]string{appsv1.ControllerRevisionHashLabelKey: action.Revision.Hash}
		return c.patchPod(ctx, action.Pod, patch{Metadata: patchMeta{UID: action.Pod.UID, Labels: labels}})
	}
	return fmt.Errorf("unknown action %q", action.Op)
}

// DryRun asks the server whether it would create a revision's pod on a node. rollcall's pod webhook does not
// change this pod. The error may quote the template's values.
func (c *Client) DryRun(ctx context.Context, ds *cluster.DaemonSet, r *revision.Revision, node string) error {
	return c.DryRunAs(ctx, ds.Namespace, r.Pod(ds, node, NewPodName(ds)), FieldManager).Error()
}

// DryRunAs makes a dry run of a pod's creation under the given field manager. Warnings are in the result, not logged.
func (c *Client) DryRunAs(ctx context.Context, namespace string, pod []byte, manager string) rest.Result {
	return c.postPod(namespace, pod, manager, metav1.DryRunAll).WarningHandlerWithContext(rest.NoWarnings{}).Do(ctx)
}

func (c *Client) postPod(namespace string, pod []byte, manager string, dryRun ...string) *rest.Request {
	return c.Typed.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").
		VersionedParams(&metav1.CreateOptions{FieldManager: manager, DryRun: dryRun}, scheme.ParameterCodec).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(pod)
}

func (c *Client) createPod(ctx context.Context, ds *cluster.DaemonSet, action work.Action) error {
	encode := action.Revision.Pod
	if action.Marked {
		encode = action.Revision.MarkedPod
	}
	taken := c.postPod(ds.Namespace, encode(ds, action.Node, action.PodName), FieldManager).
		WarningHandlerWithContext(warningLogger{action.Revision.Template}).Do(ctx).Error()
	if !apierrors.IsAlreadyExists(taken) {
		return taken
	}
	// Either an earlier attempt succeeded, or another pod has the name.
	holder, err := c.findPod(ctx, ds.Namespace, action.PodName)
	if err != nil {
		return fmt.Errorf("pod %s exists, and looking at it failed: %s", action.PodName, err.Error())
	}
	if holder != nil {
		if pod := cluster.NewPod(holder); pod.Owner == ds.UID && pod.Node == action.Node {
			return nil
		}
	}
	return taken
}

func (c *Client) deletePod(ctx context.Context, namespace string, action work.Action) error {
	preconditions := metav1.NewUIDPreconditions(string(action.Pod.UID))
	if action.Cause == work.CauseNodeRemoved {
		// The stock controller's pod for a new node can reach the cache before the node does.
		switch node, err := c.ReadNode(ctx, action.Node); {
		case err != nil:
			return err
		case node != nil:
			return fmt.Errorf("%w: the node exists", ErrStale)
		}
	}
	if action.OnlyIfUnready {
		switch latest, err := c.findPod(ctx, namespace, action.Pod.Name); {
		case err != nil:
			return err
		case latest == nil || latest.UID != action.Pod.UID:
			return ErrGone
		case cluster.NewPod(latest).Ready:
			return ErrPodChanged
		default:
			preconditions.ResourceVersion = &latest.ResourceVersion
		}
	}
	err := c.Typed.CoreV1().Pods(namespace).Delete(ctx, action.Pod.Name, metav1.DeleteOptions{Preconditions: preconditions})
	switch {
	case apierrors.IsNotFound(err) || (apierrors.IsConflict(err) && strings.Contains(err.Error(), string(action.Pod.UID))):
		return ErrGone
	case apierrors.IsConflict(err) && action.OnlyIfUnready:
		return ErrPodChanged
	default:
		// Other conflicts, such as an admission webhook's, leave the pod in place.
		return err
	}
}

// findPod returns the pod with a name, or nil. It lists, because the stock controller's role does not allow a GET of pods.
func (c *Client) findPod(ctx context.Context, namespace, name string) (found *corev1.Pod, err error) {
	pods, err := c.Typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, name).String(),
	})
	if err == nil && len(pods.Items) > 0 {
		found = &pods.Items[0]
	}
	return found, err
}

// warningLogger logs the server's warnings about a template's pod, without the template's values.
type warningLogger struct{ template *cluster.Template }

// HandleWarningHeaderWithContext implements rest.WarningHandlerWithContext.
func (w warningLogger) HandleWarningHeaderWithContext(ctx context.Context, code int, agent, text string) {
	rest.WarningLogger{}.HandleWarningHeaderWithContext(ctx, code, agent, redact.Hide.Secrets(w.template.Raw).Scrub(text))
}

func (c *Client) patchPod(ctx context.Context, pod *cluster.Pod, p patch) error {
	_, err := c.Typed.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, p.json(),
		metav1.PatchOptions{FieldManager: FieldManager})
	return client.IgnoreNotFound(err)
}
