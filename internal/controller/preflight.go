package controller

import (
	"cmp"
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/buildinfo"
	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/crd"
	"rollcall.dev/rollcall/internal/kube/leader"
	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/kube/rights"
	"rollcall.dev/rollcall/internal/text"
)

const (
	preflightTimeout = 20 * time.Second
	schemaDelay      = 3 * time.Second
)

// preflight fails at startup on a misconfiguration that would otherwise cause endless retries. It returns the
// controller's profile.
func preflight(ctx context.Context, client *kube.Client, options Options) (leader.Profile, error) {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	if err := client.CheckServer(ctx); err != nil {
		return leader.Profile{}, err
	}
	user := rights.WhoAmI(ctx, client.Typed)
	profile := leader.Profile{Mode: options.Mode, Version: buildinfo.Read().Version, User: user.Username, Groups: user.Groups, NodeActions: options.NodeActions}
	profile.Notifies = len(options.Endpoints.Notifications) > 0
	if options.Webhooks.Enabled() {
		profile.WebhookNamespace = options.Webhooks.Namespace
	}
	if err := checkRights(ctx, client, profile, options.LeaderElection); err != nil {
		return profile, err
	}
	if err := checkPolicyCRD(ctx, client); err != nil || !options.LeaderElection.Enabled {
		return profile, err
	}
	return profile, checkLease(ctx, client, options.LeaderElection.Namespace)
}

// checkPolicyCRD checks that the API server would store all of a policy's status. Under an older CRD, the controller would
// write the same status without end, and forget what a rollout has proved.
func checkPolicyCRD(ctx context.Context, client *kube.Client) error {
	var lacks []string
	// The schema is published a moment after the CRD is applied. A check that cannot be made stops no controller.
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, schemaDelay, true, func(context.Context) (bool, error) {
		lacks, _ = crd.PolicyStatusLacks(ctx, client)
		return len(lacks) == 0, nil
	})
	if len(lacks) == 0 {
		return nil
	}
	return fmt.Errorf("the CRD %s is older than this controller, and would drop %s; %s", v1alpha1.PolicyResource.GroupResource(), text.Names(lacks, 100), crd.Fix)
}

// checkLease checks that the Lease's namespace exists. It uses a dry run, because a GET would need another right.
func checkLease(ctx context.Context, client *kube.Client, namespace string) error {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: leader.LeaseName}}
	_, err := client.Typed.CoordinationV1().Leases(namespace).Create(ctx, lease, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the Lease has no place: %w; create it, or give another --leader-elect-resource-namespace", err)
	}
	// Any other failure may be temporary, and the leader election reports it.
	return nil
}

func checkRights(ctx context.Context, client *kube.Client, profile leader.Profile, election LeaderElection) (err error) {
	setup := rights.Setup{Mode: profile.Mode, WebhookNamespace: profile.WebhookNamespace, NodeActions: len(profile.NodeActions) > 0}
	if setup.Policies, err = client.Serves(ctx, v1alpha1.PolicyResource); err != nil {
		return err
	}
	if setup.ClusterPolicies, err = client.Serves(ctx, v1alpha1.ClusterPolicyResource); err != nil {
		return err
	}
	if election.Enabled {
		setup.LeaseNamespace = election.Namespace
	}
	if setup.WebhookNamespace != "" {
		_, err := client.Typed.CoreV1().Secrets(setup.WebhookNamespace).Get(ctx, probe.SecretName, metav1.GetOptions{})
		setup.SecretExists = err == nil
	}
	missing, err := rights.OfSelf(client.Typed).Missing(ctx, rights.Controller(setup))
	if len(missing) == 0 {
		return err
	}
	return fmt.Errorf("%s lacks rights that the controller needs; grant it: %s", cmp.Or(profile.User, "this user"), rights.Join(missing))
}
