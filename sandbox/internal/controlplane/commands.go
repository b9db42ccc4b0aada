package controlplane

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// The components, by the names of their binaries.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	Scheduler         = "kube-scheduler"
	ControllerManager = "kube-controller-manager"
)

// EtcdSocket is relative to the components' working directory, because the length of a socket's path is
// limited. etcd wants it to look like a host and port.
const EtcdSocket = "etcd-client:0"

const loopback = "127.0.0.1"

var controllers = []string{
	"clusterrole-aggregation-controller",
	"deployment-controller",
	"disruption-controller",
	"garbage-collector-controller",
	"job-controller",
	"namespace-controller",
	"node-lifecycle-controller",
	"pod-garbage-collector-controller",
	"replicaset-controller",
	"resourcequota-controller",
	"root-ca-certificate-publisher-controller",
	"serviceaccount-controller",
	"serviceaccount-token-controller",
	"statefulset-controller",
	"taint-eviction-controller",
}

// command runs a component from the folder of binaries, or else from this binary. Either way argv[0] is
// the component's name, from which Kubernetes derives the field manager of its writes.
func (o Options) command(component string, args ...string) (*exec.Cmd, error) {
	if component == stockController {
		component = ControllerManager
	}
	path, err := os.Executable()
	if o.Binaries != "" && component != Etcd {
		path, err = exec.LookPath(filepath.Join(o.Binaries, component))
	}
	if err != nil {
		return nil, fmt.Errorf("finding %s: %w", component, err)
	}
	return &exec.Cmd{Path: path, Args: append([]string{component}, args...)}, nil
}

func (d Dir) apiServerArgs(port int, opts Options) []string {
	args := []string{
		"--etcd-servers=unix://" + EtcdSocket,
		"--bind-address=" + loopback,
		"--advertise-address=" + loopback,
		fmt.Sprint("--secure-port=", port),
		"--endpoint-reconciler-type=none",
		"--tls-cert-file=" + d.state(servingCertFile),
		"--tls-private-key-file=" + d.state(servingKeyFile),
		"--token-auth-file=" + d.state(tokensFile),
		"--authorization-mode=Node,RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + d.state(signingKeyFile),
		"--service-account-signing-key-file=" + d.state(signingKeyFile),
		"--service-cluster-ip-range=10.96.0.0/16",
		"--allow-privileged",
		// Simulated nodes have no address of this type, so `kubectl logs` and `exec` fail without dialling a made-up one.
		"--kubelet-preferred-address-types=ExternalDNS",
	}
	if opts.AdmissionConfig != "" {
		args = append(args, "--admission-control-config-file="+opts.AdmissionConfig)
	}
	if opts.EgressConfig != "" {
		args = append(args, "--egress-selector-config-file="+opts.EgressConfig)
	}
	if opts.AuditPolicy != "" {
		args = append(args, "--audit-policy-file="+opts.AuditPolicy, "--audit-log-path="+filepath.Join(d.Logs(), "audit.log"))
	}
	return args
}

// clientArgs suit the scheduler and the controller manager, which need no port.
func (d Dir) clientArgs(component string, qps float32, burst int) []string {
	return []string{
		"--kubeconfig=" + d.kubeconfigOf(component),
		"--secure-port=0",
		"--leader-elect=false",
		fmt.Sprint("--kube-api-qps=", qps),
		fmt.Sprint("--kube-api-burst=", burst),
	}
}

func (d Dir) controllerManagerArgs(opts Options) []string {
	return append(d.clientArgs(ControllerManager, DefaultQPS, DefaultBurst),
		"--controllers="+strings.Join(controllers, ","),
		"--root-ca-file="+d.state(servingCertFile),
		"--service-account-private-key-file="+d.state(signingKeyFile),
		// Nodes go down when told to, never because a starved or suspended machine missed heartbeats.
		"--node-monitor-grace-period=8760h",
		"--node-startup-grace-period=8760h",
		// Each pass copies every node, so a large fleet gets fewer.
		fmt.Sprint("--node-monitor-period=", max(500*time.Millisecond, time.Duration(opts.Nodes)*time.Millisecond)),
		// Nodes that are down get their NoExecute taint at once, however small the cluster or large their share.
		"--node-eviction-rate=1000",
		"--secondary-node-eviction-rate=1000",
		"--large-cluster-size-threshold=0",
	)
}
