package controller

import (
	"slices"
	"time"

	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/internal/analysis/ledger"
)

// scene returns what surrounds a pod now, for the deletion record. The caller holds the lock.
func (w *world) scene(pod *ledger.Pod) ledger.Scene {
	if slices.ContainsFunc(w.filled(), stillOpen) {
		return ledger.Scene{Unlisted: true}
	}
	scene := ledger.Scene{Node: w.nodes.items[pod.Node], Stock: w.options.Companion || w.rival.active != nil, Version: w.daemonSets.version}
	if record := w.policies.items[cache.NewObjectName(pod.Namespace, pod.DaemonSet).String()]; record != nil {
		scene.Policy = record.policy
	}
	for _, stored := range w.revisions.items {
		if stored.Owner != pod.Owner {
			continue
		}
		if w.decoded[stored] == nil {
			w.decoded[stored] = ledger.NewRevision(stored)
		}
		scene.Revisions = append(scene.Revisions, w.decoded[stored])
	}
	d := w.byOwner[pod.Owner]
	if d == nil {
		return scene
	}
	if scene.DaemonSet = d.planner.DaemonSet(); scene.Stock && !scene.DaemonSet.Strategy.OnDelete {
		counts := d.planner.Counts(time.Now())
		scene.Desired, scene.Unavailable = counts.Desired, counts.Desired-counts.Available
	}
	return scene
}
