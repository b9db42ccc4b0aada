package explain_test

import (
	"strings"
	"testing"

	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
)

func TestNodesHaveTheStatusesThatKubectlShows(t *testing.T) {
	agent := func(phase, fields string) string {
		return "{phase: " + phase + ", containerStatuses: [{name: agent, " + fields + "}]}"
	}
	const killed = "lastState: {terminated: {exitCode: 137, reason: OOMKilled}}"
	for _, c := range [][2]string{
		{agent("Running", "ready: true, state: {running: {}}"), "Ready Running"},
		{"{phase: Pending}", "Pending Ready"},
		{"{phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: SchedulingGated}]}", "Ready SchedulingGated"},
		{"{phase: Failed, reason: Evicted}", "Evicted Ready"},
		{"{phase: Failed, reason: OutOfcpu}", "OutOfcpu Ready"},
		{agent("Pending", "state: {waiting: {reason: ContainerCreating}}"), "ContainerCreating Ready"},
		{agent("Pending", "state: {waiting: {reason: CreateContainerConfigError}}"), "CreateContainerConfigError Ready"},
		{agent("Pending", "state: {waiting: {reason: ErrImagePull}}"), "ErrImagePull ImagePullBackOff Ready"},
		{agent("Running", "state: {waiting: {reason: CrashLoopBackOff}}, "+killed), "CrashLoopBackOff OOMKilled Ready"},
		{agent("Running", "state: {terminated: {exitCode: 1, reason: Error}}"), "CrashLoopBackOff Error Ready"},
		{agent("Running", "restartCount: 4, state: {running: {startedAt: '2026-03-06T11:59:58Z'}}, "+killed), "CrashLoopBackOff OOMKilled Ready"},
		{"{phase: Pending, initContainerStatuses: [{name: setup, state: {waiting: {reason: CrashLoopBackOff}}}]}", "Init:CrashLoopBackOff Ready"},
		{"{phase: Running, initContainerStatuses: [{name: setup, state: {terminated: {exitCode: 0, reason: Completed}}}]}", "Ready Running"},
	} {
		f := pt.NewFleet(t, 1)
		setStatus(t, f.Pods[0], c[0])
		if got := strings.Join(report(t, f).Nodes[0].Statuses, " "); got != c[1] {
			t.Errorf("%s: got %q, want %q", c[0], got, c[1])
		}
	}
	f := pt.NewFleet(t, 1)
	f.Down(0)
	f.Nodes[0].Spec.Unschedulable, f.Pods[0].DeletionTimestamp = true, new(ago(0))
	if got := strings.Join(report(t, f).Nodes[0].Statuses, " "); got != "NotReady SchedulingDisabled Terminating" {
		t.Errorf("a node that is being drained: %q", got)
	}
}
