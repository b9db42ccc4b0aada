package harness

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Workload runs a Deployment of one pod on a node, and returns that pod's name once it is Ready. Evicted, the pod waits for that node.
// Container has further fields of its container, in YAML.
func (sc *Scope) Workload(name, node, container string) string {
	sc.t.Helper()
	sc.Create(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: %[1]s}}, template: {
  metadata: {labels: {app: %[1]s}},
  spec: {nodeSelector: {kubernetes.io/hostname: %s}, volumes: [{name: tmp, emptyDir: {}}], containers: [{name: main, image: "web:v1", %s}]}}}}`, name, node, container))
	return sc.WaitWorkload(name)
}

// WaitWorkload returns the name of a Workload's pod once that is Ready.
func (sc *Scope) WaitWorkload(name string) (pod string) {
	sc.t.Helper()
	Eventually(sc.t, "a Ready pod of "+name, func() error {
		pods := sc.Pods(name)
		if len(pods) != 1 || !PodReady(&pods[0]) || pods[0].DeletionTimestamp != nil {
			return fmt.Errorf("\n%s", DescribePods(pods))
		}
		pod = pods[0].Name
		return nil
	})
	return pod
}

// Protect gives a Workload a disruption budget of its name, which allows no eviction.
func (sc *Scope) Protect(name string) {
	sc.t.Helper()
	sc.Kubectl("create", "poddisruptionbudget", name, "--selector=app="+name, "--min-available=1")
	sc.Kubectl("wait", "poddisruptionbudget/"+name, "--for=jsonpath={.status.currentHealthy}=1", "--timeout="+Timeout.String())
}

// WaitCordons waits until exactly the given ones of the scope's nodes are cordoned, and rollcall's only mark on any has the
// given value. That is empty for no mark.
func (sc *Scope) WaitCordons(mark string, cordoned ...string) {
	sc.t.Helper()
	Eventually(sc.t, fmt.Sprintf("the cordons %v, with the mark %q", cordoned, mark), func() error {
		nodes, err := sc.Sandbox.Client.CoreV1().Nodes().List(sc.t.Context(), metav1.ListOptions{LabelSelector: ScopeLabel + "=" + sc.Namespace})
		if err != nil {
			return err
		}
		var got, marks []string
		for _, node := range nodes.Items {
			if node.Spec.Unschedulable {
				got = append(got, node.Name)
			}
			for key, value := range node.Annotations {
				if strings.HasPrefix(key, "node.rollcall.dev/") {
					marks = append(marks, value)
				}
			}
		}
		if !slices.Equal(got, cordoned) || strings.Join(marks, " ") != mark {
			return fmt.Errorf("%v are cordoned, and the marks are %q", got, marks)
		}
		return nil
	})
}
