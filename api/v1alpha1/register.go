// Package v1alpha1 holds the types that rollcall stores in a cluster.
//
// +kubebuilder:object:generate=true
// +groupName=rollcall.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	// GroupVersion is the API group and version of this package's kinds.
	GroupVersion = schema.GroupVersion{Group: "rollcall.dev", Version: "v1alpha1"}
	// PolicyKind identifies DaemonSetPolicy.
	PolicyKind = GroupVersion.WithKind("DaemonSetPolicy")
	// PolicyResource is where DaemonSetPolicies are served.
	PolicyResource = GroupVersion.WithResource("daemonsetpolicies")
	// ClusterPolicyKind identifies ClusterDaemonSetPolicy.
	ClusterPolicyKind = GroupVersion.WithKind("ClusterDaemonSetPolicy")
	// ClusterPolicyResource is where ClusterDaemonSetPolicies are served.
	ClusterPolicyResource = GroupVersion.WithResource("clusterdaemonsetpolicies")
	// DeletionLogKind identifies DeletionLog.
	DeletionLogKind = GroupVersion.WithKind("DeletionLog")
	// DeletionLogResource is where DeletionLogs are served.
	DeletionLogResource = GroupVersion.WithResource("deletionlogs")
)

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &DaemonSetPolicy{}, &DaemonSetPolicyList{},
		&ClusterDaemonSetPolicy{}, &ClusterDaemonSetPolicyList{}, &DeletionLog{}, &DeletionLogList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
