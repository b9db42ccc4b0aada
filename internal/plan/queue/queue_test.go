package queue_test

import (
	"fmt"
	"testing"
	"time"

	"rollcall.dev/rollcall/internal/model/fleet"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/plan/expectations"
	"rollcall.dev/rollcall/internal/plan/queue"
	"rollcall.dev/rollcall/internal/plan/view"
	"rollcall.dev/rollcall/internal/plan/work"
)

func TestDeletionsAreSpreadOutAfterABurst(t *testing.T) {
	const interval, nodes = 60 * time.Millisecond, 108
	start := time.Unix(1000, 0)
	var q queue.Queue
	for i := range nodes {
		n := &view.Node{Entry: &fleet.Entry{Name: fmt.Sprint(i)}, DaemonSet: &view.DaemonSet{Now: start}, Writes: &expectations.Writes{}}
		q.Put(n, policy.WaveID{}, []work.Action{{Op: work.Delete, Node: n.Name}})
	}
	now := start
	for left := nodes; ; {
		due := q.Next(now, nil, interval).Work
		q.Decided(due.Actions, now, interval)
		for _, action := range due.Actions {
			q.Remove(action.Node)
		}
		if left -= len(due.Actions); left == 0 {
			break
		}
		if !due.Wake.After(now) {
			t.Fatalf("%d deletions are left, and nothing wakes the planner for them", left)
		}
		now = due.Wake
	}
	if took := now.Sub(start); took != 100*interval {
		t.Errorf("%d deletions took %s; want the 100 past the burst to take an interval each", nodes, took)
	}
}
