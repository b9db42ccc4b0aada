// Package steer carries out pause, resume, promote, abort and retry on a stored policy. What each does to the status
// is decided in package policy.
package steer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/policy"
)

// lagPoll is the pause between looks at a status that the controller has yet to bring up to date.
const lagPoll = 200 * time.Millisecond

// conflicts outlasts a controller that is busy writing the same status.
var conflicts = wait.Backoff{Steps: 50, Duration: 20 * time.Millisecond, Jitter: 1}

// ErrNoDaemonSet means that the DaemonSet to steer does not exist.
var ErrNoDaemonSet = errors.New("the DaemonSet does not exist")

// Refusal is a command that does not apply to the rollout as it stands: the answer is no.
type Refusal struct{ message string }

func (r *Refusal) Error() string { return r.message }

// Request is one steering command for one DaemonSet.
type Request struct {
	DaemonSet types.NamespacedName
	// Verb names the command in errors.
	Verb    string
	Command policy.Command
	Subject policy.Subject
	// Timeout is how long a status that lags is waited for.
	Timeout time.Duration
	// Brake is set for a command that can do no harm, and so must work while the controller is away.
	Brake bool
}

// Run applies the command to the policy's current status, and says what it did. After a conflict it tries again, for as
// long as the command's subject stays the same.
func (r *Request) Run(ctx context.Context, client *kube.Client) (done string, err error) {
	var meant string
	err = retry.RetryOnConflict(conflicts, func() error {
		object, p, err := r.readCurrent(ctx, client)
		if err != nil {
			return err
		}
		if subject := r.Subject(p); meant == "" {
			meant = subject
		} else if subject != meant {
			return r.refuse(fmt.Errorf("it has moved on from %s to %s; look at it again with `rollcall status`", meant, subject))
		}
		before := p.Status.DeepCopy()
		if done, err = r.Command(p, time.Now()); err != nil {
			return r.refuse(err)
		}
		if equality.Semantic.DeepEqual(before, &p.Status) {
			return nil
		}
		_, err = client.WritePolicyStatus(ctx, object, &p.Status)
		return r.needs(err, "update daemonsetpolicies/status")
	})
	return done, err
}

func (r *Request) refuse(why error) error {
	return &Refusal{fmt.Sprintf("cannot %s ds/%s: %v", r.Verb, r.DaemonSet.Name, why)}
}

// readCurrent returns the policy once its status describes the DaemonSet and the policy as they are.
func (r *Request) readCurrent(ctx context.Context, client *kube.Client) (*unstructured.Unstructured, *v1alpha1.DaemonSetPolicy, error) {
	for deadline := time.Now().Add(r.Timeout); ; {
		// The DaemonSet is read last, so that a status cannot pass for current by predating a change between the reads.
		object, errPolicy := client.Dynamic.Resource(v1alpha1.PolicyResource).Namespace(r.DaemonSet.Namespace).Get(ctx, r.DaemonSet.Name, metav1.GetOptions{})
		ds, err := client.Typed.AppsV1().DaemonSets(r.DaemonSet.Namespace).Get(ctx, r.DaemonSet.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return nil, nil, ErrNoDaemonSet
		case err != nil:
			return nil, nil, r.needs(err, "get daemonsets")
		case errPolicy != nil:
			return nil, nil, r.explainPolicy(errPolicy)
		}
		p, err := policy.Decode(object)
		if err != nil {
			return nil, nil, err
		}
		lag := policy.Lag(p, ds)
		if lag == nil || (r.Brake && p.Status.DaemonSetUID == ds.UID) {
			return object, p, nil
		}
		if !time.Now().Before(deadline) {
			return nil, nil, fmt.Errorf("cannot %s ds/%s: %w (waited %s); check that `rollcall controller` is running", r.Verb, r.DaemonSet.Name, lag, r.Timeout)
		}
		select {
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-time.After(lagPoll):
		}
	}
}

func (r *Request) explainPolicy(err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !ok || !apierrors.IsNotFound(err):
		return r.needs(err, "get daemonsetpolicies")
	// A server that knows the kind names the object that it did not find.
	case status.ErrStatus.Details == nil || status.ErrStatus.Details.Name != r.DaemonSet.Name:
		return errors.New("the DaemonSetPolicy CRD is not installed in this cluster; install rollcall's controller and CRDs, and give the DaemonSet a policy")
	default:
		return fmt.Errorf("ds/%s has no policy; create a DaemonSetPolicy named %s in namespace %s", r.DaemonSet.Name, r.DaemonSet.Name, r.DaemonSet.Namespace)
	}
}

// needs names the missing right, if that is why a request failed.
func (r *Request) needs(err error, right string) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("`rollcall %s` needs the right to %s in namespace %s: %w", r.Verb, right, r.DaemonSet.Namespace, err)
	}
	return err
}
