package rights

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// WhoAmI returns the client's user, which has no name if the server does not say.
func WhoAmI(ctx context.Context, client kubernetes.Interface) authenticationv1.UserInfo {
	review, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return authenticationv1.UserInfo{}
	}
	return review.Status.UserInfo
}

// Reviewer reports whether one verb is allowed, by an access review.
type Reviewer func(context.Context, *authorizationv1.ResourceAttributes) (bool, error)

// OfSelf reviews the client's own user, with SelfSubjectAccessReviews, which any user may create.
func OfSelf(client kubernetes.Interface) Reviewer {
	return func(ctx context.Context, attributes *authorizationv1.ResourceAttributes) (bool, error) {
		review, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
}

// Of reviews another user. The client needs the right to create SubjectAccessReviews.
func Of(client kubernetes.Interface, user authenticationv1.UserInfo) Reviewer {
	extra := map[string]authorizationv1.ExtraValue{}
	for key, values := range user.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	return func(ctx context.Context, attributes *authorizationv1.ResourceAttributes) (bool, error) {
		review, err := client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: user.Username, UID: user.UID, Groups: user.Groups, Extra: extra, ResourceAttributes: attributes},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
}

// Missing returns those of the rights that are denied, each with only its denied verbs. The rights are reviewed in
// parallel: in sequence, a busy API server would time out just when a replica has to take over.
func (allowed Reviewer) Missing(ctx context.Context, rights []Right) ([]Right, error) {
	missing := slices.Clone(rights)
	var reviews errgroup.Group
	for i, r := range rights {
		reviews.Go(func() (err error) {
			missing[i].Verbs, err = allowed.denied(ctx, r)
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return nil, fmt.Errorf("review the rights: %w", err)
	}
	return slices.DeleteFunc(missing, func(r Right) bool { return len(r.Verbs) == 0 }), nil
}

func (allowed Reviewer) denied(ctx context.Context, r Right) (verbs []string, err error) {
	for _, verb := range r.Verbs {
		ok, err := allowed(ctx, &authorizationv1.ResourceAttributes{
			Group: r.Group, Resource: r.Resource, Subresource: r.Subresource, Namespace: r.Namespace, Name: r.Name, Verb: verb,
		})
		if err != nil {
			return nil, err
		}
		if !ok {
			verbs = append(verbs, verb)
		}
	}
	return verbs, nil
}
