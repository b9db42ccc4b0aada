package steer

import (
	"context"
	"crypto/rand"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/rights"
)

// identifyTimeout is the longest that a command is held up for the user's name.
const identifyTimeout = 3 * time.Second

// actor is who runs a command. The zero value has yet to ask.
type actor struct {
	user            string
	asked, verified bool
}

// action returns what the history is to say of the command. It asks once who the user is, and whether the API server would
// refuse another's name. The only error is a conflict: whatever else goes wrong costs the name, and not the command.
func (r *Request) action(ctx context.Context, client *kube.Client, current *steered, who *actor, done string) (v1alpha1.Action, error) {
	if !who.asked {
		timed, cancel := context.WithTimeout(ctx, identifyTimeout)
		defer cancel()
		var asking errgroup.Group
		if who.user == "" {
			asking.Go(func() error { who.user = rights.WhoAmI(timed, client.Typed).Username; return nil })
		}
		asking.Go(func() (err error) { who.verified, err = client.NamesEnforced(timed, current.object); return err })
		if err := asking.Wait(); apierrors.IsConflict(err) {
			return v1alpha1.Action{}, err
		}
		who.asked = true
	}
	return v1alpha1.Action{
		ID: rand.Text()[:16], Time: metav1.Now(), Action: v1alpha1.ActionKind(r.Verb), User: who.user, Verified: who.verified, Reason: r.Reason, Detail: done,
	}, nil
}
