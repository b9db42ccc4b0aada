package commands_test

import (
	"bytes"
	"encoding/base64"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"rollcall.dev/rollcall/internal/analysis/preview"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/test/harness"
	"rollcall.dev/rollcall/test/harness/proxy"
)

func TestPlanTriesThePodOfAFirstInstall(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 1)
	sc.Kubectl("label", "namespace", sc.Namespace, "pod-security.kubernetes.io/enforce=baseline")
	const (
		needy     = "{serviceAccountName: agent, priorityClassName: SCOPE, runtimeClassName: SCOPE"
		account   = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: agent}}"
		priority  = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: SCOPE}, value: 5}"
		runtime   = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: SCOPE}, handler: runc}"
		namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: SCOPE-next}}"
	)
	for name, c := range map[string]struct {
		spec, suffix string
		files        []string
		// refusal is empty for a plan that passes.
		refusal string
	}{
		"everything in the files":   {spec: needy + "}", files: []string{account, priority, runtime}},
		"no account":                {spec: needy + "}", files: []string{priority, runtime}, refusal: "ServiceAccount agent"},
		"no priority class":         {spec: needy + "}", files: []string{account, runtime}, refusal: "PriorityClass SCOPE"},
		"no runtime class":          {spec: needy + "}", files: []string{account, priority}, refusal: "RuntimeClass SCOPE"},
		"Pod Security behind those": {spec: needy + ", hostPID: true}", files: []string{account, priority, runtime}, refusal: "violates PodSecurity"},
		"no namespace":              {spec: "{}", suffix: "-next", refusal: "Namespace SCOPE-next"},
		"a namespace in the files":  {spec: "{serviceAccountName: agent}", suffix: "-next", files: []string{namespace, account}},
	} {
		t.Run(name, func(t *testing.T) {
			fill := strings.NewReplacer("SCOPE", sc.Namespace).Replace
			args := []string{"-f", agentFile(t, sc, pt.Spec(fill(c.spec)), func(ds *appsv1.DaemonSet) { ds.Namespace += c.suffix })}
			if len(c.files) > 0 {
				args = append(args, "-f", manifestFile(t, fill(strings.Join(c.files, "\n---\n"))))
			}
			r := plans(t, sandbox, args...)[0]
			if c.refusal != "" {
				wantWarning(t, r, preview.PodRefused, fill(c.refusal))
			} else if len(r.Stuck) > 0 || slices.ContainsFunc(r.Warnings, func(w preview.Finding) bool { return w.Code != preview.NoReadinessProbe }) {
				t.Errorf("the plan is %+v", r)
			}
		})
	}
}

func TestPlanChecksASecretWithoutReceivingIt(t *testing.T) {
	t.Parallel()
	sc := sandbox.Scope(t, 1)
	// kubectl keeps a copy of what it applies in an annotation.
	sc.Kubectl("apply", "-f", manifestFile(t, "{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {password: hunter22}}"))
	file := agentFile(t, sc, pt.Spec("{containers: [{name: main, envFrom: [{secretRef: {name: token}}, {secretRef: {name: absent}}]}]}"))

	var asked atomic.Int32
	watched := proxy.New(t, sandbox.Kubeconfig, func(w http.ResponseWriter, r *http.Request, server *httputil.ReverseProxy) {
		server.ModifyResponse = func(response *http.Response) error {
			body, err := httputil.DumpResponse(response, true)
			if strings.Contains(r.URL.Path, "/secrets") {
				asked.Add(1)
			}
			if bytes.Contains(body, []byte("hunter22")) || bytes.Contains(body, []byte(base64.StdEncoding.EncodeToString([]byte("hunter22")))) {
				t.Errorf("%s has sent the password", r.URL)
			}
			return err
		}
		server.ServeHTTP(w, r)
	}).Kubeconfig
	r := plans(t, sandbox, "--kubeconfig="+watched, "-f", file)[0]
	wantWarning(t, r, preview.MissingObject, "Secret absent")
	if asked.Load() != 2 || len(r.Warnings) != 2 {
		t.Errorf("%d requests for Secrets, and the warnings %+v", asked.Load(), r.Warnings)
	}

	deployer := sandbox.KubeconfigWith(t, harness.Rule("list", "", "nodes pods"), harness.Rule("list create patch", "apps", "daemonsets"))
	got := sandbox.Rollcall(t, "plan", "--kubeconfig="+deployer, "-f", file)
	got.Stdout = harness.Unwrapped(got.Stdout)
	wantOutput(t, got, 0, "not checked: Secret token, Secret absent: no right to get secrets", "needs the right to create pods")
}
