// Package deploy gives programs the definitions that the chart installs.
package deploy

import "embed"

// PolicyCRD is the CustomResourceDefinition of DaemonSetPolicy, as YAML.
//
//go:embed chart/crds/rollcall.dev_daemonsetpolicies.yaml
var PolicyCRD []byte

// ClusterPolicyCRD is the CustomResourceDefinition of ClusterDaemonSetPolicy, as YAML.
//
//go:embed chart/crds/rollcall.dev_clusterdaemonsetpolicies.yaml
var ClusterPolicyCRD []byte

// DeletionLogCRD is the CustomResourceDefinition of DeletionLog, as YAML.
//
//go:embed chart/crds/rollcall.dev_deletionlogs.yaml
var DeletionLogCRD []byte

// Webhooks holds companion mode's two webhook configurations for a release in kube-system, as YAML.
//
//go:embed chart/files/webhooks.yaml
var Webhooks string

// Guard holds companion mode's ValidatingAdmissionPolicy and its binding, for the stock controller's usual user, as YAML.
//
//go:embed chart/files/guard.yaml
var Guard string

// History holds the ValidatingAdmissionPolicies that verify the names in a history, and their bindings, for a release in
// kube-system, as YAML.
//
//go:embed chart/files/history.yaml
var History string

// Rules holds the controller's rights under chart/files/rbac. Each file is a YAML list of RBAC rules.
//
//go:embed chart/files/rbac
var Rules embed.FS
