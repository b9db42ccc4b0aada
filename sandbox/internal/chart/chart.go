// Package chart lets rollcall's Helm chart work in a sandbox, whose nodes run no containers. It runs the containers of the chart's
// Deployment and of its uninstall Job as local processes, with their ServiceAccount's rights. They get no volumes.
package chart

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"rollcall.dev/rollcall/sandbox/internal/controlplane"
	"rollcall.dev/rollcall/test/harness/process"
)

const pollInterval = 500 * time.Millisecond

// Runner stands in for the kubelets of rollcall's own pods.
type Runner struct {
	// Binary is the path of rollcall.
	Binary   string
	Dir      controlplane.Dir
	Client   kubernetes.Interface
	Webhooks *Proxy
	Group    *process.Group

	// controller stands in for all replicas, and template describes the pod that it was started from.
	controller *process.Process
	template   string
}

// Run follows the chart's objects until the context ends.
func (r *Runner) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, sync := range []func(context.Context) error{r.syncController, r.runHook} {
			if err := sync(ctx); err != nil && ctx.Err() == nil {
				klog.ErrorS(err, "Could not run the chart's pod")
			}
		}
	}, pollInterval)
}

func (r *Runner) syncController(ctx context.Context) error {
	list, err := r.Client.AppsV1().Deployments(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=rollcall"})
	if err != nil {
		return err
	}
	wanted := ""
	if len(list.Items) > 0 && *list.Items[0].Spec.Replicas > 0 {
		wanted = list.Items[0].Spec.Template.String()
	}
	if r.controller != nil {
		if wanted == r.template && r.controller.Running() {
			return nil
		}
		_ = r.controller.Stop() // Its log says why it has ended.
	}
	if r.controller, r.template = nil, wanted; wanted == "" {
		return nil
	}
	port, err := r.Webhooks.NewPort()
	if err != nil {
		return err
	}
	deployment := &list.Items[0]
	cmd := r.command(deployment.Namespace, &deployment.Spec.Template.Spec)
	cmd.Args = append(cmd.Args, "--health-probe-bind-address=0", "--metrics-bind-address=0", "--node-name=", "--webhook-host=127.0.0.1")
	if slices.ContainsFunc(deployment.Spec.Template.Spec.Containers[0].Ports, func(p corev1.ContainerPort) bool { return p.Name == "webhooks" }) {
		cmd.Args = append(cmd.Args, fmt.Sprint("--webhook-port=", port))
	}
	r.controller, err = r.Group.Start("rollcall", cmd, filepath.Join(r.Dir.Logs(), "rollcall.log"))
	return err
}

// runHook runs the uninstall Job's pod, if there is one, and ends that by the exit code.
func (r *Runner) runHook(ctx context.Context) error {
	core := r.Client.CoreV1()
	list, err := core.Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=rollcall-held", FieldSelector: "status.phase=Running"})
	if err != nil || len(list.Items) == 0 {
		return err
	}
	pod, phase := &list.Items[0], corev1.PodSucceeded
	hook, err := r.Group.Start("rollcall held", r.command(pod.Namespace, &pod.Spec), filepath.Join(r.Dir.Logs(), "rollcall-held.log"))
	if err != nil {
		return err
	}
	if hook.Wait() != nil {
		phase = corev1.PodFailed
	}
	_, err = core.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, fmt.Appendf(nil, `{"status": {"phase": %q}}`, phase), metav1.PatchOptions{}, "status")
	return err
}

func (r *Runner) command(namespace string, pod *corev1.PodSpec) *exec.Cmd {
	identity := []string{"--kubeconfig=" + r.Dir.Kubeconfig(), "--as=" + serviceaccount.MakeUsername(namespace, pod.ServiceAccountName)}
	return exec.Command(r.Binary, slices.Concat(pod.Containers[0].Args, identity)...)
}
