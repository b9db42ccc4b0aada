package plan

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/placement"
	"rollcall.dev/rollcall/internal/model/revision"
)

// limitToCompanion takes out of the rules what the stock controller would override, and notes each such limit.
func (p *Planner) limitToCompanion() {
	rules := p.rules
	limit := func(applies bool, text string) {
		if applies {
			p.limits = append(p.limits, text)
		}
	}
	if rules.Rollout != nil && !p.ds.Strategy.OnDelete {
		rules.Rollout = nil
		rules.Reject("spec.rollout", errors.New("in companion mode the DaemonSet's updateStrategy must be OnDelete; as it is, the stock controller rolls it out unguarded"))
		limit(p.ds.Strategy.Surge, "companion mode cannot surge")
	}
	limit(rules.ChangesEligibility(), "spec.eligibility has no effect in companion mode")
	limit(rules.RemovalGrace > 0, "spec.removal.grace has no effect in companion mode")
	limit(rules.RemovalLimit != nil && !p.options.Pins, "without the webhooks, spec.removal.limit has no effect")
	limit(rules.Rollout != nil && !p.options.Pins, "without the webhooks, rollcall cannot pin new pods to the stable revision or roll back")
	rules.Eligibility, rules.RemovalGrace, rules.RemovalLimit = v1alpha1.Eligibility{}, 0, nil
}

// accompany decides beside the stock controller: all that it may do is delete the pods of nodes that hold a slot.
func (s *step) accompany() {
	if s.policy == nil {
		return
	}
	s.wakeAt(s.fleet.NextAlarm())
	// Until the stock controller has seen the template, a deleted pod would come back as it was.
	if s.ds.Status.ObservedGeneration < s.ds.Generation || len(s.history.Required) > 0 {
		s.next = s.policy.Status.Memory
		s.report = progressing(v1alpha1.ReasonAwaitingStock, "waiting for the stock controller to observe generation %d of the DaemonSet", s.ds.Generation)
		s.writePolicyStatus()
		return
	}
	s.followPolicy()
	s.mayDelete = batch
	s.collectUpkeep()
	s.reportUnpinned()
	s.probeWebhook()
	if n := s.index.size(slipped); n > 0 {
		s.report.message += "; the target slipped past the webhook on " + nameNodes(s.index.all(slipped), n)
		switch lost := s.index.size(relapsed); {
		case s.cannotPin != "" && len(s.impaired) == 0 && s.report.reason != v1alpha1.ReasonWebhookUnavailable:
			s.report.message += ", and cannot be taken back yet: " + s.cannotPin
		case s.stableFails():
			s.report.message += ", where a working pod stays because stable has failed to start on another node"
		case s.stance.mode == halted && lost >= max(s.budget(), 1):
			s.report.message += ", where a working pod stays while the budget is used up by " + nameNodes(s.index.all(relapsed), lost)
		}
	}
	s.reportPlacement()
	s.writePolicyStatus()
	s.keepStable()
	s.noteFlux()
}

// reportPlacement names the nodes that no rollback can help, because the stock controller places pods by the template.
func (s *step) reportPlacement() {
	const remedy = "; only `kubectl rollout undo` changes that"
	if n := s.index.size(dropped); n > 0 {
		s.report.message += "; the template has taken the pod off " + nameNodes(s.index.all(dropped), n) + remedy
	}
	if n := s.index.size(marooned); n > 0 {
		s.report.message += "; the failed revision stays on " + nameNodes(s.index.all(marooned), n) + ", which stable does not admit" + remedy
	}
}

// probeWebhook finds out during a rollout, and not only when a rollback needs it, that pods are not being pinned.
func (s *step) probeWebhook() {
	if !s.options.Pins || s.stance.mode != advancing {
		return
	}
	// Once a wave has begun, the nodes of later ones are not about to be granted the target.
	at, started := s.rules.Rollout.Waves.At(s.memory.Progress)
	if !started || !s.memory.Progress.Wave.Begun {
		return
	}
	if t := first(s.index.after(at, ready)); t != nil && t.verdict.Outcome == placement.Run {
		question := Question{Topic: Pinning, Revision: s.stance.target, Stable: s.stance.stable, Node: t.name(), probe: true}
		if answer := s.ask(question, time.Time{}, s.makingRoom(t)); answer.Result == Fail {
			s.impaired = []string{"new pods are not being pinned to stable: " + answer.Detail}
		}
	}
}

// takeBackSlipped returns to stable, during a halt, the nodes that the rollout had not reached.
func (s *step) takeBackSlipped() {
	able := filter(s.index.all(slipped), func(t *track) bool { return !t.sets.has(deferred) })
	if first(able) == nil {
		return
	}
	// A node that failed keeps its pod, as evidence, but not its slot: it would hold that for as long as the halt lasts.
	for _, t := range s.staleSlots() {
		s.withdraw(t)
		if s.next.Progress != nil {
			s.noteReached([]string{t.name()})
		}
	}
	// It still counts against the budget, which only a pod that is not Ready can do without.
	unwell := filter(able, func(t *track) bool { return !t.entry.Live()[0].Ready })
	s.grant(offer{revision: s.stance.stable, nodes: unwell, room: s.spareSlots(s.budget())})
	if !s.stableFails() {
		s.grant(offer{revision: s.stance.stable, nodes: able, room: s.room(s.budget())})
	}
}

// needsPin reports whether a pod of the revision can only come about through the webhook.
func (p *Planner) needsPin(r *revision.Revision) bool {
	return p.options.Companion && r != p.stance.target
}

// cameBackUnpinned reports whether a node that is to get stable has a pod of another revision that is younger than
// its slot, or that has finished and so waits for the stock controller.
func (a *assessor) cameBackUnpinned(slot v1alpha1.Slot) bool {
	return a.needsPin(a.want) && slices.ContainsFunc(a.entry.Pods, func(pod *cluster.Pod) bool {
		return !pod.Terminating && !a.want.Runs(pod) && (pod.Finished() || !pod.Created.Before(slot.Since.Truncate(time.Second)))
	})
}

// reportUnpinned names the webhook when it keeps stable from a slot that has no pod for rollcall to delete.
func (s *step) reportUnpinned() {
	t := first(filter(s.slotHolders(), func(t *track) bool { return t.unpinned && len(t.entry.Live()) == 0 }))
	if t != nil && s.report.phase == v1alpha1.PhaseProgressing {
		_, stopped := s.pinned(t, time.Time{})
		s.report = cmp.Or(stopped, s.report)
	}
}

// givesStable reports whether a new pod can be of another revision than the template's.
func (o Options) givesStable() bool { return !o.Companion || o.Pins }

func (p *Planner) canGiveStable() bool {
	return p.options.givesStable() || p.stance.stable == p.stance.target
}

// pinned reports whether a dry run, made no earlier than notBefore, shows that the node would get the stable revision.
func (s *step) pinned(t *track, notBefore time.Time) (bool, report) {
	question := Question{Topic: Pinning, Revision: s.stance.target, Stable: s.stance.stable, Node: t.name()}
	answer := s.ask(question, notBefore, s.makingRoom(t))
	if answer.Result == Pass || answer.Result == pending {
		return answer.Result == Pass, report{}
	}
	s.cannotPin = answer.Detail
	return false, waiting(v1alpha1.ReasonWebhookUnavailable, "the pod on %s stays, because it would not come back as stable revision %s: %s",
		t.name(), s.stance.stable.Hash, answer.Detail)
}

// comesBackAsWanted reports whether a slot's deletion may go ahead. The webhook fails open, so each return to stable
// rests on a dry run that is younger than the slot and than the node's last deletion.
func (s *step) comesBackAsWanted(t *track) bool {
	if !s.needsPin(t.want) {
		return true
	}
	since := slices.MaxFunc([]time.Time{s.memory.slots[t.name()].Since.Time, t.failures.last.Add(Resolution)}, time.Time.Compare)
	ok, stopped := s.pinned(t, since)
	if stopped.phase != "" {
		s.report = stopped
	}
	return ok
}

// mayRepeat spaces the deletions on a node whose pod, made by another controller, keeps coming back as it was.
func (a *assessor) mayRepeat() bool {
	if !a.options.Companion {
		return true
	}
	repeats := !a.failures.last.Before(a.memory.slots[a.name()].Since.Time)
	return len(a.live) == 1 && (!repeats || a.passed(a.failures.resumesAt(failedPods)))
}

// noteReached grants nodes the target for as long as the attempt lasts, so that the webhook lets their later pods pass.
func (s *step) noteReached(nodes []string) {
	if s.options.Pins && len(nodes) > 0 {
		progress := s.next.Progress
		progress.Reached = v1alpha1.NewNameSet(slices.AppendSeq(nodes, maps.Keys(unpack(progress.Reached)))...)
	}
}
