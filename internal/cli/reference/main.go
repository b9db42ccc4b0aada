// Command reference writes the generated pages of docs/reference from the command tree, the CRDs and the comments in api/. `make generate`
// runs it in the root of the checkout, after it has generated the CRDs.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/deploy"
	"rollcall.dev/rollcall/internal/cli"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run() error {
	types, err := readTypes(filepath.Join("api", "v1alpha1"))
	if err != nil {
		return err
	}
	commands, errCommands := commandsPage(cli.Tree())
	policy, errPolicy := kindPage(deploy.PolicyCRD, reflect.TypeFor[v1alpha1.DaemonSetPolicy](), types,
		"[Write a policy](../guides/policies.md) shows policies at work, and [the rules of a paced rollout](rollout-rules.md) "+
			"define the stable and target revisions.")
	clusterPolicy, errClusterPolicy := kindPage(deploy.ClusterPolicyCRD, reflect.TypeFor[v1alpha1.ClusterDaemonSetPolicy](), types,
		"Its rules are those of [a DaemonSetPolicy](daemonsetpolicy.md).")
	log, errLog := kindPage(deploy.DeletionLogCRD, reflect.TypeFor[v1alpha1.DeletionLog](), types,
		"[Why a pod went away](deletions.md) lists the causes, and says how the pages are written and kept.")
	if err := errors.Join(errCommands, errPolicy, errClusterPolicy, errLog); err != nil {
		return err
	}
	write := func(name string, p *page) error {
		return os.WriteFile(filepath.Join("docs", "reference", name), []byte(p.String()), 0o644)
	}
	return errors.Join(write("commands.md", commands), write("daemonsetpolicy.md", policy), write("clusterdaemonsetpolicy.md", clusterPolicy), write("deletionlog.md", log))
}
