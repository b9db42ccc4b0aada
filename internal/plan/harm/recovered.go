package harm

import (
	"slices"
	"time"

	"rollcall.dev/rollcall/internal/model/workload"
)

// The pods that share an outage recover one by one, and those on updated nodes may be the last. So trouble that cannot be from
// the release goes on counting after it has ended, for as long as any that began with it lasts on an updated node.

// groupOnNode is the pods of one group on one node.
type groupOnNode struct {
	group *workload.Group
	node  string
}

// pastTrouble is unrelated trouble that an earlier survey has found.
type pastTrouble struct {
	trouble

	// over is set once a survey has found it no more.
	over bool
}

// pastTroubles are kept from one survey to the next, and not across a restart.
type pastTroubles map[groupOnNode]pastTrouble

// recall adds to the survey's troubles the past ones that still count, and returns what the next survey is to be given.
func (s *survey) recall(past pastTroubles) pastTroubles {
	next := pastTroubles{}
	var onsets []time.Time
	for group, troubles := range s.troubles {
		for node, t := range troubles {
			if t.followsUpdate() {
				onsets = append(onsets, t.onset)
			} else {
				next[groupOnNode{group, node}] = pastTrouble{trouble: t}
			}
		}
	}
	slices.SortFunc(onsets, time.Time.Compare)
	beganWithHarm := func(t pastTrouble) bool {
		i, _ := slices.BinarySearchFunc(onsets, t.onset.Add(-lookBack), time.Time.Compare)
		return i < len(onsets) && !onsets[i].After(t.onset.Add(lookBack))
	}
	for at, t := range past {
		wasBrief := !t.over && s.ds.Now.Sub(t.onset) < Grace
		if s.node(at.node) == nil || s.troubles[at.group][at.node].mark != fine || at.group.Spread() == 0 || wasBrief || !beganWithHarm(t) {
			continue
		}
		s.add(at, t.trouble)
		next[at] = pastTrouble{trouble: t.trouble, over: true}
	}
	return next
}
