package controller

import (
	"cmp"
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/leader"
	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/kube/rights"
)

const preflightTimeout = 20 * time.Second

// preflight fails at startup on a misconfiguration that would otherwise cause endless retries.
func preflight(ctx context.Context, client *kube.Client, options Options) error {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	if err := client.CheckServer(ctx); err != nil {
		return err
	}
	if err := checkRights(ctx, client, options); err != nil {
		return err
	}
	return checkLease(ctx, client, options.LeaderElection)
}

// checkLease checks that the Lease's namespace exists. It uses a dry run, because a GET would need another right.
func checkLease(ctx context.Context, client *kube.Client, election LeaderElection) error {
	if !election.Enabled {
		return nil
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: leader.LeaseName}}
	_, err := client.Typed.CoordinationV1().Leases(election.Namespace).Create(ctx, lease, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the Lease has no place: %w; create it, or give another --leader-elect-resource-namespace", err)
	}
	// Any other failure may be temporary, and the leader election reports it.
	return nil
}

func checkRights(ctx context.Context, client *kube.Client, options Options) (err error) {
	profile := options.profile()
	setup := rights.Setup{Mode: profile.Mode, WebhookNamespace: profile.WebhookNamespace}
	if setup.Policies, err = policiesServed(ctx, client); err != nil {
		return err
	}
	if options.LeaderElection.Enabled {
		setup.LeaseNamespace = options.LeaderElection.Namespace
	}
	if setup.WebhookNamespace != "" {
		_, err := client.Typed.CoreV1().Secrets(setup.WebhookNamespace).Get(ctx, probe.SecretName, metav1.GetOptions{})
		setup.SecretExists = err == nil
	}
	missing, err := rights.OfSelf(client.Typed).Missing(ctx, rights.Controller(setup))
	if len(missing) == 0 {
		return err
	}
	user := cmp.Or(rights.WhoAmI(ctx, client.Typed).Name, "this user")
	return fmt.Errorf("%s lacks rights that the controller needs; grant it: %s", user, rights.Join(missing))
}
