// Package harness runs the built binaries against a sandbox cluster, for end-to-end tests.
//
// Functions named Start... return errors and suit TestMain. Those that take a testing.TB fail the test
// and clean up after it. No process outlives the test binary, however that ends.
package harness

import (
	"bufio"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"rollcall.dev/rollcall/test/harness/process"
)

// Options describes a sandbox. The zero value has no nodes and no DaemonSet controller.
type Options struct {
	Nodes int
	// Stock runs Kubernetes' DaemonSet controller for the sandbox's whole life. To switch it on and off, use Sandbox.Stock.
	Stock bool
	// StockFlags are for that controller, such as FastStock or SharedUser.
	StockFlags []string
	// Binaries is a folder of Kubernetes binaries. The default is $ROLLCALL_KUBERNETES_BINARIES, else the embedded ones.
	Binaries string
	// AuditPolicy is the path of an audit policy, by which the API server writes logs/audit.log in the sandbox's Dir.
	AuditPolicy string
	// AdmissionConfig is the path of a configuration of the API server's admission plugins.
	AdmissionConfig string
	// Rollcall is the path of a binary that the sandbox runs in place of the containers of rollcall's chart.
	Rollcall string
}

// Sandbox is a running cluster. Its methods are safe for parallel tests.
type Sandbox struct {
	// Dir is the --dir of rollcall-sandbox.
	Dir string
	// Kubeconfig is the path of the administrator's kubeconfig, which Config and the clients use.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface
	// Up is the `rollcall-sandbox up` process.
	Up *process.Process

	binary  string
	kubectl string
	scratch string
	group   *process.Group
	serial  atomic.Int64
	chart   chartAccounts

	mu     sync.Mutex
	shared []*process.Process // controllers that belong to no one test
}

// New starts a sandbox for one test.
func New(t testing.TB, opts Options) *Sandbox {
	t.Helper()
	s, err := Start(opts)
	Must(t, err)
	t.Cleanup(func() {
		if err := s.Stop(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// Start returns a sandbox that is ready for pods. The caller must Stop it.
func Start(opts Options) (*Sandbox, error) {
	var s Sandbox
	var err error
	if s.binary, err = SandboxBinary(); err != nil {
		return nil, err
	}
	if s.scratch, err = os.MkdirTemp("", "rollcall-test-"); err != nil {
		return nil, fmt.Errorf("making the sandbox's folder: %w", err)
	}
	if s.group, err = process.NewGroup(s.scratch); err != nil {
		return nil, err
	}
	opts.Binaries = cmp.Or(opts.Binaries, os.Getenv(EnvKubernetes))
	if err = s.linkKubectl(opts.Binaries); err == nil {
		err = s.up(opts)
	}
	if err != nil {
		return nil, errors.Join(err, s.group.Close())
	}
	return &s, nil
}

func (s *Sandbox) linkKubectl(binaries string) error {
	if binaries != "" {
		s.kubectl = filepath.Join(binaries, "kubectl")
		return nil
	}
	s.kubectl = filepath.Join(s.scratch, "kubectl")
	return os.Symlink(s.binary, s.kubectl)
}

func (s *Sandbox) up(opts Options) error {
	r, w, err := os.Pipe()
	if err != nil {
		return fmt.Errorf("making a pipe: %w", err)
	}
	defer r.Close()
	s.Dir = filepath.Join(s.scratch, "cluster")
	cmd := exec.Command(s.binary, "up", "--dir="+s.Dir, "--nodes="+strconv.Itoa(opts.Nodes),
		"--stock="+strconv.FormatBool(opts.Stock), "--binaries="+opts.Binaries, "--rollcall="+opts.Rollcall)
	cmd.Args = append(cmd.Args, opts.StockFlags...)
	if opts.AdmissionConfig != "" {
		cmd.Args = append(cmd.Args, "--admission-config="+opts.AdmissionConfig)
	}
	if opts.AuditPolicy != "" {
		cmd.Args = append(cmd.Args, "--audit-policy="+opts.AuditPolicy)
	}
	cmd.Stdout = w
	s.Up, err = s.start("rollcall-sandbox", cmd)
	if err := errors.Join(err, w.Close()); err != nil {
		return err
	}
	stdout := bufio.NewScanner(r)
	if !stdout.Scan() {
		return s.Up.Died()
	}
	s.Kubeconfig = stdout.Text()
	if s.Config, err = clientcmd.BuildConfigFromFlags("", s.Kubeconfig); err != nil {
		return fmt.Errorf("reading the sandbox's kubeconfig: %w", err)
	}
	s.Config.QPS = -1
	if s.Client, err = kubernetes.NewForConfig(s.Config); err != nil {
		return err
	}
	s.Dynamic, err = dynamic.NewForConfig(s.Config)
	return err
}

func (s *Sandbox) start(name string, cmd *exec.Cmd) (*process.Process, error) {
	return s.group.Start(name, cmd, filepath.Join(s.scratch, s.unique(name)+".log"))
}

func (s *Sandbox) unique(prefix string) string {
	return fmt.Sprintf("%s-%d", prefix, s.serial.Add(1))
}

// Stop ends the sandbox and all that was started on it. It fails if the sandbox had died, or if a
// controller from StartController reported a data race or a panic.
func (s *Sandbox) Stop() error {
	var errs []error
	for _, p := range s.sharedControllers() {
		errs = append(errs, crashReport(p))
	}
	if s.Up.Stop() != nil {
		errs = append(errs, s.Up.Died())
	}
	return errors.Join(append(errs, s.group.Close())...)
}

// Main is the TestMain of a package whose tests share one sandbox, which it stores in shared. Since they mostly wait,
// up to parallel of them run at once, however many cores there are; -parallel overrides that.
func Main(m *testing.M, shared **Sandbox, opts Options, parallel int) {
	err := flag.Set("test.parallel", strconv.Itoa(parallel))
	if err == nil {
		*shared, err = Start(opts)
	}
	if err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	if err := (*shared).Stop(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}
