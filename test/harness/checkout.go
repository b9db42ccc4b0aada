package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// Environment variables that the harness reads.
const (
	// EnvSandbox is the path of rollcall-sandbox, in place of bin/rollcall-sandbox.
	EnvSandbox = "ROLLCALL_SANDBOX_BINARY"
	// EnvRollcall is the path of rollcall, in place of bin/rollcall.
	EnvRollcall = "ROLLCALL_BINARY"
	// EnvKubernetes is a folder of Kubernetes binaries that every sandbox runs in place of the embedded ones.
	EnvKubernetes = "ROLLCALL_KUBERNETES_BINARIES"
	// EnvRelease is a folder with the files of the last release, and its bin/rollcall.
	EnvRelease = "ROLLCALL_RELEASE"
)

// SandboxBinary returns the absolute path of rollcall-sandbox.
func SandboxBinary() (string, error) { return binary("rollcall-sandbox", EnvSandbox) }

// RollcallBinary returns the absolute path of rollcall.
func RollcallBinary() (string, error) { return binary("rollcall", EnvRollcall) }

func binary(name, variable string) (string, error) {
	path := os.Getenv(variable)
	if path == "" {
		root, err := Root()
		if err != nil {
			return "", err
		}
		path = filepath.Join(root, "bin", name)
	}
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s is missing: run make bin/%s, or set %s to its path: %w", name, name, variable, err)
	}
	return filepath.Abs(path)
}

// Root returns the top of the checkout that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", fmt.Errorf("finding the checkout: %w", err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "sandbox", "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the working directory is outside the rollcall checkout")
}

// InCheckout returns the absolute form of a path that starts at the top of the checkout.
func InCheckout(t testing.TB, path string) string {
	t.Helper()
	root, err := Root()
	Must(t, err)
	return filepath.Join(root, path)
}

// LastRelease returns the folder of the release that docs/compatibility.md names. It skips a test that is given none.
func LastRelease(t testing.TB) string {
	t.Helper()
	dir := os.Getenv(EnvRelease)
	if dir == "" {
		t.Skip("make test-chart runs this, with the last release")
	}
	return dir
}

// ReleasedBinary returns the path of the LastRelease's rollcall.
func ReleasedBinary(t testing.TB) string {
	t.Helper()
	return filepath.Join(LastRelease(t), "bin/rollcall")
}
