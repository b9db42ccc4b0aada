package doctor

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/internal/kube/leader"
)

// awaitLeader calls read, which reads the Leases and the time, until no handover seems to be under way.
func (f *Facts) awaitLeader(ctx context.Context, read func()) {
	poll(ctx, func() bool {
		read()
		return !f.handingOver()
	})
}

func (x *collector) readLeases(ctx context.Context) ([]Lease, error) {
	leases, err := leader.FindLeases(ctx, x.client.Typed, x.Namespace)
	return leasesOf(leases...), err
}

// leasesOf skips a Lease without a profile, which is not rollcall's.
func leasesOf(objects ...coordinationv1.Lease) (leases []Lease) {
	for _, lease := range objects {
		if profile := leader.ProfileOf(&lease); profile != nil {
			renewed := ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time
			leases = append(leases, Lease{
				Namespace: lease.Namespace, Holder: ptr.Deref(lease.Spec.HolderIdentity, ""), Profile: *profile,
				Renewed: renewed, Expires: renewed.Add(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second),
			})
		}
	}
	return leases
}

func (x *collector) readDeployments(ctx context.Context) (deployments []Deployment, err error) {
	list, err := x.client.Typed.AppsV1().Deployments(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=rollcall"})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		if deployment, ok := deploymentOf(&list.Items[i]); ok {
			deployments = append(deployments, deployment)
		}
	}
	return deployments, nil
}

// deploymentOf reads a Deployment's flags, unless it runs something other than the controller.
func deploymentOf(object *appsv1.Deployment) (Deployment, bool) {
	pod := &object.Spec.Template.Spec
	i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return slices.Contains(commandLine(&c), "controller") })
	if i < 0 {
		return Deployment{}, false
	}
	flags := lenientFlags()
	mode, elects := flags.String("mode", string(leader.Companion), ""), flags.Bool("leader-elect", true, "")
	leaseNamespace := flags.String("leader-elect-resource-namespace", metav1.NamespaceSystem, "")
	port, webhookNamespace := flags.String("webhook-port", "0", ""), flags.String("webhook-namespace", metav1.NamespaceSystem, "")
	nodeActions := flags.StringSlice("node-action-namespaces", nil, "")
	kubeconfig, server := flags.String("kubeconfig", "", ""), flags.String("server", "", "")
	_ = flags.Parse(commandLine(&pod.Containers[i])) // The controller's log says what is wrong with them.

	d := Deployment{
		NamespacedName: types.NamespacedName{Namespace: object.Namespace, Name: object.Name},
		Replicas:       int(ptr.Deref(object.Spec.Replicas, 1)), Ready: int(object.Status.ReadyReplicas),
		Profile: leader.Profile{Mode: leader.Mode(*mode), NodeActions: *nodeActions}, ThroughService: *kubeconfig == "" && *server == "" && !slices.ContainsFunc(pod.Containers[i].Env, bypassesService),
	}
	if *elects {
		d.LeaseNamespace = *leaseNamespace
	}
	if *port != "0" {
		d.Profile.WebhookNamespace = *webhookNamespace
	}
	if *kubeconfig == "" && pod.ServiceAccountName != "" {
		d.Profile.User = "system:serviceaccount:" + object.Namespace + ":" + pod.ServiceAccountName
		d.Profile.Groups = []string{"system:serviceaccounts", "system:serviceaccounts:" + object.Namespace, "system:authenticated"}
	}
	return d, true
}

// bypassesService reports whether a variable leads client-go to the API server by another address than the Service's.
func bypassesService(variable corev1.EnvVar) bool {
	namesService := variable.Value == "kubernetes" || strings.HasPrefix(variable.Value, "kubernetes.default")
	return variable.Name == "KUBECONFIG" || (variable.Name == "KUBERNETES_SERVICE_HOST" && !namesService)
}

// readControllerManagers finds kubeadm's static pods. They only add to the evidence, so it is no error if none can be seen.
func (x *collector) readControllerManagers(ctx context.Context) (managers []ControllerManager) {
	list, err := x.client.Typed.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "component=kube-controller-manager"})
	if err != nil {
		return nil
	}
	for _, pod := range list.Items {
		flags := lenientFlags()
		controllers, config := flags.StringSlice("controllers", nil, ""), flags.String("kubeconfig", "", "")
		// Without any of the usual flags, the command is a wrapper that shows nothing.
		if flags.Parse(commandLine(&pod.Spec.Containers[0])) == nil && (len(*controllers) > 0 || *config != "") {
			managers = append(managers, ControllerManager{pod.Name, *controllers})
		}
	}
	return managers
}

func commandLine(c *corev1.Container) []string { return slices.Concat(c.Command, c.Args) }

func lenientFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	return flags
}
