package controller

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/kube/rights"
	"rollcall.dev/rollcall/internal/model/configmap"
	"rollcall.dev/rollcall/internal/model/revision"
	"rollcall.dev/rollcall/internal/plan/config"
)

const (
	// configTimeout bounds one sync's requests for ConfigMaps, so that they never keep pods waiting for long.
	configTimeout = 10 * time.Second
	// configRetry is the pause after a refusal, and between readings while ConfigMaps cannot be watched.
	configRetry = 20 * time.Second
	// spareGrace is how long a copy stays once nothing names it. A pod that was given it may still be on its way through admission.
	spareGrace = 10 * time.Second
	// inUseRetry is the pause before looking again whether a pod that the DaemonSet has lost still uses a spare copy.
	inUseRetry = time.Minute
)

// configSync is the part of a sync that reads, copies and deletes ConfigMaps.
type configSync struct {
	*daemonSetSync
	*configState

	now time.Time
	// changed is set once the inputs differ from those that the planner has.
	changed bool
}

// syncConfigMaps does what the decision needs done about ConfigMaps. If there is no DaemonSet, it deletes the copies that are left.
func (s *daemonSetSync) syncConfigMaps(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, configTimeout)
	defer cancel()
	needs, c := s.decision.Config.Needs, s.ctrl.cache
	c.Lock()
	state := c.configs[s.name]
	if state == nil && len(needs.Read) > 0 {
		state = c.configOf(s.name)
	}
	c.Unlock()
	if state == nil || s.decision.Config.Undecided {
		return nil
	}
	job := &configSync{daemonSetSync: s, configState: state, now: s.ctrl.clock.Now()}
	err := errors.Join(job.copy(ctx, needs.Copy), job.read(ctx, needs.Read))
	if s.state == nil {
		needs.Spare = job.leftOver()
	}
	if !job.tell() && err == nil {
		err = job.deleteSpare(ctx, needs.Spare)
	}
	return err
}

// later has the DaemonSet synced again at some time, and reports whether that is yet to come.
func (j *configSync) later(at time.Time) bool {
	if at.After(j.now) {
		j.ctrl.queue.AddAfter(j.name, at.Sub(j.now))
	}
	return at.After(j.now)
}

func (j *configSync) copy(ctx context.Context, contents []configmap.Content) error {
	if len(contents) == 0 {
		j.set(&j.inputs.Refused, "")
		return nil
	}
	if j.later(j.nextCopy) {
		return nil
	}
	refused := ""
	defer j.markStale(contents)
	for _, content := range contents {
		switch err := j.ctrl.client.CopyConfigMap(ctx, j.name.AsNamespacedName(), content); {
		case errors.Is(err, kube.ErrCopyRefused):
			refused, j.nextCopy = err.Error(), j.now.Add(configRetry)
		case err != nil && !apierrors.IsForbidden(err):
			return err
		}
	}
	j.later(j.nextCopy)
	j.set(&j.inputs.Refused, refused)
	return nil
}

// markStale has the copies listed again, and the ConfigMaps read again that may have changed too much to be copied.
func (j *configSync) markStale(contents []configmap.Content) {
	j.ctrl.cache.Lock()
	defer j.ctrl.cache.Unlock()
	j.copiesStale = true
	for _, content := range contents {
		j.stale.Insert(content.Source)
	}
}

func (j *configSync) set(field *string, value string) {
	j.changed, *field = j.changed || *field != value, value
}

// read brings the inputs up to date.
func (j *configSync) read(ctx context.Context, names []string) error {
	if j.later(j.nextRead) {
		return nil
	}
	c, generation := j.ctrl.cache, int64(0)
	if j.daemonSet != nil {
		generation = j.daemonSet.ds.Generation
	}
	polls := len(names) > 0 && !c.configMaps.hasSynced()
	all := generation != j.inputs.Generation || j.inputs.Unreadable != "" || j.toldTo != j.state || (polls && j.now.Sub(j.readAt) >= configRetry)
	if all {
		j.readAt = j.now
	}
	if polls {
		j.later(j.readAt.Add(configRetry))
	}
	// A change from here on marks its ConfigMap again, so none is missed.
	c.Lock()
	stale, copiesStale := j.stale, j.copiesStale || all
	j.watched, j.stale, j.copiesStale = sets.New(names...), sets.New[string](), false
	c.Unlock()

	next := config.Inputs{Generation: generation, Sources: map[string]configmap.Source{}, Copies: j.inputs.Copies, Refused: j.inputs.Refused}
	var err error
	for _, name := range names {
		source, known := j.inputs.Sources[name]
		if err == nil && (all || !known || stale.Has(name)) {
			source, err = j.ctrl.client.ReadConfigMap(ctx, j.name.Namespace, name)
		}
		next.Sources[name] = source
	}
	if err == nil && copiesStale {
		next.Copies, err = j.ctrl.client.ListCopies(ctx, j.name.AsNamespacedName())
	}
	switch {
	case apierrors.IsForbidden(err):
		next = config.Inputs{Unreadable: "grant the controller the rights to " + rights.Join(rights.ConfigMaps())}
		j.nextRead = j.now.Add(configRetry)
		j.later(j.nextRead)
	case err != nil:
		// What was marked is lost, so everything is read next time.
		j.inputs.Generation = -1
		return err
	}
	j.changed = j.changed || next.Generation != j.inputs.Generation || next.Unreadable != j.inputs.Unreadable ||
		!maps.Equal(next.Sources, j.inputs.Sources) || !slices.Equal(next.Copies, j.inputs.Copies)
	j.inputs = next
	return nil
}

// tell gives the planner the inputs, and reports whether they were news to it. It forgets a state that has nothing left to follow.
func (j *configSync) tell() bool {
	c, news := j.ctrl.cache, j.state != nil && (j.changed || j.toldTo != j.state)
	c.Lock()
	defer c.Unlock()
	if j.toldTo = j.state; news {
		j.state.planner.SetConfigMaps(j.inputs, j.ctrl.clock.Now())
		j.requeue()
	}
	if len(j.decision.Config.Needs.Read)+len(j.inputs.Copies) == 0 && !j.copiesStale && j.inputs.Generation >= 0 {
		delete(c.configs, j.name)
	}
	return news
}

// leftOver returns the copies of a DaemonSet that is gone which its kept revisions do not need.
func (j *configSync) leftOver() (names []string) {
	record := revision.KeptOf(j.name.AsNamespacedName(), j.ctrl.cache.revisionsIn(j.name.Namespace)).Config
	for _, c := range j.inputs.Copies {
		if !record.Names(c.Name) {
			names = append(names, c.Name)
		}
	}
	return names
}

func (j *configSync) deleteSpare(ctx context.Context, spare []string) error {
	since, due := make(map[string]time.Time, len(spare)), []string(nil)
	for _, name := range spare {
		if since[name] = j.spareSince[name]; since[name].IsZero() {
			since[name] = j.now
		}
		if !j.later(since[name].Add(spareGrace)) {
			due = append(due, name)
		}
	}
	if j.spareSince = since; len(due) == 0 || j.later(j.nextDelete) {
		return nil
	}
	inUse, err := j.ctrl.client.DeleteCopies(ctx, j.name.Namespace, due)
	if len(inUse) > 0 {
		j.nextDelete = j.now.Add(inUseRetry)
		j.later(j.nextDelete)
	}
	if len(inUse) < len(due) {
		j.logger().Info("Deleted copies of ConfigMaps that nothing needs", "count", len(due)-len(inUse))
		j.markStale(nil)
		j.requeue()
	}
	if apierrors.IsForbidden(err) {
		j.logger().Info("Leaving copies of ConfigMaps that nothing needs, until the controller may delete them", "count", len(due))
		return nil
	}
	return err
}
