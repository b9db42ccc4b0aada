// Package steer carries out pause, resume, promote, abort, rollback and retry on a stored policy. What each does to the
// status is decided in package policy.
package steer

import (
	"context"
	"errors"
	"fmt"
	"strings"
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
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/history"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/text"
)

// pollInterval is the pause between reads of a status that the controller has not brought up to date yet.
const pollInterval = 200 * time.Millisecond

// conflictRetry is long enough to get past a controller that keeps writing the same status.
var conflictRetry = wait.Backoff{Steps: 50, Duration: 20 * time.Millisecond, Jitter: 1}

// ErrNoDaemonSet means that the DaemonSet to steer does not exist.
var ErrNoDaemonSet = errors.New("the DaemonSet does not exist")

// Refusal is the error for a command that does not apply to the rollout's current state.
type Refusal struct{ message string }

func (r *Refusal) Error() string { return r.message }

// Request is one steering command for one DaemonSet.
type Request struct {
	DaemonSet types.NamespacedName
	// Verb names the command in errors and in the history, where Reason says why it was given.
	Verb    string
	Reason  string
	Command policy.Command
	Subject policy.Subject
	// Timeout is how long to wait for the controller to bring the status up to date.
	Timeout time.Duration
	// AllowStale applies the command to an out-of-date status too. Pause is always safe, and must work while the
	// controller is down.
	AllowStale bool
}

// Run applies the command to the policy's current status, and says what it did. It retries after a conflict, unless
// the command's subject (a revision or a wave, for example) has changed meanwhile.
func (r *Request) Run(ctx context.Context, client *kube.Client) (said string, err error) {
	var (
		firstSubject string
		who          actor
	)
	err = retry.RetryOnConflict(conflictRetry, func() error {
		current, err := r.readCurrent(ctx, client)
		if err != nil {
			return err
		}
		p, rules := current.policy, policy.ResolveStored(current.ds, current.policy)
		if subject := r.Subject(p, rules); firstSubject == "" {
			firstSubject = subject
		} else if subject != firstSubject {
			return r.refuse(fmt.Errorf("it has moved on from %s to %s; look at it again with %s", firstSubject, subject, text.DaemonSet(r.DaemonSet).Hint("status")))
		}
		before := p.Status.DeepCopy()
		done, err := r.Command(p, rules, time.Now())
		if err != nil {
			if source := policy.InheritedFrom(p); source != "" && !rules.Paced() {
				err = fmt.Errorf("%w; its rules come from cluster policy %s", err, source)
			}
			return r.refuse(err)
		}
		said = revision.WithImage(done, p.Status.TargetRevision, revision.ShortImage(current.ds.Template))
		if equality.Semantic.DeepEqual(before, &p.Status) {
			return nil
		}
		action, err := r.action(ctx, client, current, &who, done)
		if err != nil {
			return err
		}
		history.Act(before, &p.Status, rules, action)
		_, err = client.WritePolicyStatus(ctx, current.object, &p.Status)
		return r.explainForbidden(err, "update daemonsetpolicies/status")
	})
	return said, err
}

func (r *Request) refuse(why error) error {
	return &Refusal{fmt.Sprintf("cannot %s ds/%s: %v", r.verbInProse(), r.DaemonSet.Name, why)}
}

// steered is a policy, as stored and as decoded, and its DaemonSet.
type steered struct {
	object *unstructured.Unstructured
	policy *v1alpha1.DaemonSetPolicy
	ds     *cluster.DaemonSet
}

// readCurrent returns the policy once its status describes the DaemonSet and the policy as they are.
func (r *Request) readCurrent(ctx context.Context, client *kube.Client) (*steered, error) {
	for deadline := time.Now().Add(r.Timeout); ; {
		// The DaemonSet is read last, so that a change between the two reads makes the status look stale, not current.
		object, errPolicy := client.GetPolicy(ctx, r.DaemonSet)
		dsObject, err := client.Dynamic.Resource(cluster.Resource).Namespace(r.DaemonSet.Namespace).Get(ctx, r.DaemonSet.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			return nil, ErrNoDaemonSet
		case err != nil:
			return nil, r.explainForbidden(err, "get daemonsets")
		case errPolicy != nil:
			return nil, r.policyReadError(errPolicy)
		}
		p, errPolicy := policy.Decode(object)
		ds, err := cluster.NewDaemonSet(dsObject)
		if err := errors.Join(errPolicy, err); err != nil {
			return nil, err
		}
		lag := policy.Lag(p, dsObject)
		if lag == nil || (r.AllowStale && p.Status.DaemonSetUID == ds.UID) {
			return &steered{object, p, ds}, nil
		}
		if !time.Now().Before(deadline) {
			return nil, fmt.Errorf("cannot %s ds/%s: %w (waited %s); check that rollcall's controller is running, with `rollcall doctor`", r.verbInProse(), r.DaemonSet.Name, lag, r.Timeout)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

func (r *Request) policyReadError(err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	switch {
	case !ok || !apierrors.IsNotFound(err):
		return r.explainForbidden(err, "get daemonsetpolicies")
	// If the CRD is installed, a NotFound error names the missing object.
	case status.ErrStatus.Details == nil || status.ErrStatus.Details.Name != r.DaemonSet.Name:
		return errors.New("the DaemonSetPolicy CRD is not installed in this cluster; install rollcall's controller and CRDs, and give the DaemonSet a policy or a cluster policy")
	default:
		return fmt.Errorf("ds/%s has no policy; create a DaemonSetPolicy named %s in namespace %s, or have a ClusterDaemonSetPolicy select it; "+
			"%s says why none does", r.DaemonSet.Name, r.DaemonSet.Name, r.DaemonSet.Namespace, text.DaemonSet(r.DaemonSet).Hint("status"))
	}
}

// explainForbidden names the missing right, if that is why a request failed.
func (r *Request) explainForbidden(err error, right string) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%s needs the right to %s in namespace %s: %w", r.Verb, right, r.DaemonSet.Namespace, err)
	}
	return err
}

func (r *Request) verbInProse() string { return strings.Replace(r.Verb, "rollback", "roll back", 1) }
