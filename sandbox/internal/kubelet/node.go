package kubelet

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"rollcall.dev/rollcall/test/harness/simulate"
)

// simulated ends the message of each condition that an annotation caused. Only those are taken back
// when the annotation goes, so conditions that a client wrote stay.
const simulated = " (simulated)"

var defaultResources = corev1.ResourceList{
	corev1.ResourceCPU:              resource.MustParse("32"),
	corev1.ResourceMemory:           resource.MustParse("128Gi"),
	corev1.ResourceEphemeralStorage: resource.MustParse("500Gi"),
	corev1.ResourcePods:             resource.MustParse("110"),
}

// nodeConditions lists the conditions that a kubelet reports, when well and under each kind of pressure.
var nodeConditions = []struct {
	kind                 corev1.NodeConditionType
	well                 corev1.ConditionStatus
	wellReason           string
	pressure, sickReason string
}{
	{corev1.NodeMemoryPressure, corev1.ConditionFalse, "KubeletHasSufficientMemory", "memory", "KubeletHasInsufficientMemory"},
	{corev1.NodeDiskPressure, corev1.ConditionFalse, "KubeletHasNoDiskPressure", "disk", "KubeletHasDiskPressure"},
	{corev1.NodePIDPressure, corev1.ConditionFalse, "KubeletHasSufficientPID", "pid", "KubeletHasInsufficientPID"},
	{corev1.NodeReady, corev1.ConditionTrue, "KubeletReady", "", ""},
}

func wantsDown(node *corev1.Node) bool { return node.Annotations[simulate.Down] == "true" }

func wantsShutdown(node *corev1.Node) bool { return node.Annotations[simulate.Shutdown] == "true" }

// statusLags reports whether the node's status has yet to show something that its pods must answer.
func statusLags(node *corev1.Node) bool {
	readiness := simulate.Readiness(node)
	registered := readiness != "" && node.Status.NodeInfo.BootID != ""
	return !registered || wantsDown(node) || simulate.Booting(node) || (wantsShutdown(node) && readiness == corev1.ConditionTrue)
}

// clockSkew is 0 if the annotation cannot be read, which readSettings reports.
func clockSkew(node *corev1.Node) time.Duration {
	skew, _ := time.ParseDuration(node.Annotations[simulate.ClockSkew])
	return skew
}

// nodeStatus fills in what the node's status lacks, and applies its annotations. It does no I/O.
func nodeStatus(node *corev1.Node, version, ip string, now time.Time) *corev1.NodeStatus {
	s := node.Status.DeepCopy()
	capacity := maps.Clone(defaultResources)
	maps.Copy(capacity, s.Allocatable)
	maps.Copy(capacity, s.Capacity)
	allocatable := maps.Clone(capacity)
	maps.Copy(allocatable, s.Allocatable)
	s.Capacity, s.Allocatable = capacity, allocatable
	if len(s.Addresses) == 0 {
		s.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: ip}, {Type: corev1.NodeHostName, Address: node.Name}}
	}
	if s.NodeInfo.KubeletVersion == "" {
		s.NodeInfo = corev1.NodeSystemInfo{
			SystemUUID:              string(node.UID),
			KubeletVersion:          version,
			OSImage:                 "rollcall sandbox",
			KernelVersion:           "6.12.0",
			ContainerRuntimeVersion: "simulated://1.0.0",
			OperatingSystem:         cmp.Or(node.Labels[corev1.LabelOSStable], "linux"),
			Architecture:            cmp.Or(node.Labels[corev1.LabelArchStable], "amd64"),
		}
	}
	if !wantsDown(node) {
		s.NodeInfo.BootID = cmp.Or(node.Annotations[simulate.BootID], s.NodeInfo.BootID, "first-"+string(node.UID))
	}
	pressures := strings.FieldsFunc(node.Annotations[simulate.Pressure], func(r rune) bool { return r == ',' || r == ' ' })
	for _, c := range nodeConditions {
		want := corev1.NodeCondition{Type: c.kind, Status: c.well, Reason: c.wellReason}
		switch {
		case wantsDown(node):
			want.Status, want.Reason, want.Message = corev1.ConditionUnknown, "NodeStatusUnknown", "Kubelet stopped posting node status"+simulated
		case wantsShutdown(node) && c.kind == corev1.NodeReady:
			want.Status, want.Reason, want.Message = corev1.ConditionFalse, "KubeletNotReady", "node is shutting down"+simulated
		case slices.Contains(pressures, c.pressure):
			want.Status, want.Reason, want.Message = corev1.ConditionTrue, c.sickReason, "kubelet has "+c.pressure+" pressure"+simulated
		}
		setNodeCondition(s, want, now)
	}
	return s
}

func setNodeCondition(s *corev1.NodeStatus, want corev1.NodeCondition, now time.Time) {
	want.LastHeartbeatTime, want.LastTransitionTime = stamp(now), stamp(now)
	i := slices.IndexFunc(s.Conditions, func(c corev1.NodeCondition) bool { return c.Type == want.Type })
	if i < 0 {
		s.Conditions = append(s.Conditions, want)
		return
	}
	have := s.Conditions[i]
	ours := strings.HasSuffix(want.Message, simulated) || strings.HasSuffix(have.Message, simulated)
	if !ours || have.Status == want.Status {
		return
	}
	// The node-lifecycle controller overlooks a change whose heartbeat is in the same second as the last.
	if !want.LastHeartbeatTime.After(have.LastHeartbeatTime.Time) {
		want.LastHeartbeatTime = stamp(have.LastHeartbeatTime.Add(time.Second))
	}
	s.Conditions[i] = want
}
