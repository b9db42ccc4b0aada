package notice

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/analysis/guarding"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/guard"
	"rollcall.dev/rollcall/internal/text"
)

const (
	// guardGrace is how long a DaemonSet must stay unguarded, since an installation or an upgrade leaves it so for a moment.
	guardGrace = 30 * time.Second
	// followGrace is that for a policy that is yet to be followed. It starts again whenever the controller has got to another.
	followGrace = 5 * time.Minute
	// DaemonSets lose the guard one by one, as each tries it. They are told together once none has joined for quietTime, or
	// after gatherTime.
	quietTime  = 15 * time.Second
	gatherTime = 2 * time.Minute
)

// Standing is how far one DaemonSet is protected.
type Standing struct {
	guarding.Standing

	DaemonSet *cluster.DaemonSet
}

var unguardedBecause = map[guarding.Reason]string{
	guarding.NoPolicy:        "no policy covers it any more",
	guarding.NoRules:         "its policy no longer paces a rollout or holds a removal",
	guarding.OptedOut:        "an annotation now keeps cluster policies off it",
	guarding.OnDelete:        "it is now OnDelete, and no policy covers it",
	guarding.InvalidSelector: "a cluster policy's selector is invalid",
	guarding.NotFollowed:     "the controller cannot act on its policy",
}

// exposed reports whether a DaemonSet should be guarded and is not.
func (s Standing) exposed(wasGuarded bool) bool {
	switch {
	case s.Guarded, s.Reason == guarding.NoPods, s.Message == guard.Marking, s.DaemonSet.Terminating:
		return false
	case s.DaemonSet.Strategy.OnDelete, s.Reason == guarding.NoPolicy, s.Reason == guarding.NoRules, s.Reason == guarding.OptedOut:
		// These may be as intended.
		return wasGuarded
	default:
		return true
	}
}

// Survey is given every DaemonSet now and then. It queues notices of those that stay unguarded, forgets those that are gone, and
// reports whether the outbox has changed.
func (o *Outbox) Survey(all []Standing, now time.Time) (changed bool) {
	present, since := map[types.UID]bool{}, map[types.UID]time.Time{}
	var due []Standing
	var oldest, newest time.Time
	unfollowed := 0
	for _, s := range all {
		if s.Reason == guarding.NotFollowed {
			unfollowed++
		}
	}
	for _, s := range all {
		uid := s.DaemonSet.UID
		told := o.Told[uid]
		if present[uid] = true; s.Guarded && (!told.Guarded || told.Unguarded) {
			told.Guarded, told.Unguarded, changed = true, false, true
			o.setTold(uid, told)
		}
		if told.Unguarded || !s.exposed(told.Guarded) {
			continue
		}
		began, known := o.exposedSince[uid]
		if !known || (s.Reason == guarding.NotFollowed && unfollowed < o.unfollowed) {
			began = now
		}
		if since[uid] = began; s.Reason == guarding.NotFollowed && now.Sub(began) < followGrace {
			continue
		}
		if due = append(due, s); oldest.IsZero() || began.Before(oldest) {
			oldest = began
		}
		if began.After(newest) {
			newest = began
		}
	}
	known := len(o.Told)
	maps.DeleteFunc(o.Told, func(uid types.UID, _ Told) bool { return !present[uid] })
	o.exposedSince, o.unfollowed = since, unfollowed
	if len(due) == 0 || now.Sub(oldest) < guardGrace || (now.Sub(newest) < quietTime && now.Sub(oldest) < gatherTime) {
		return changed || len(o.Told) < known
	}
	o.tellUnguarded(slices.DeleteFunc(due, func(s Standing) bool { return now.Sub(since[s.DaemonSet.UID]) < quietTime }), now)
	return true
}

func (o *Outbox) tellUnguarded(due []Standing, now time.Time) {
	slices.SortFunc(due, func(a, b Standing) int {
		return cmp.Or(cmp.Compare(a.DaemonSet.Namespace, b.DaemonSet.Namespace), cmp.Compare(a.DaemonSet.Name, b.DaemonSet.Name))
	})
	var news []Notice
	for _, s := range due {
		ds := s.DaemonSet
		told := o.Told[ds.UID]
		cause := cmp.Or(s.Message, unguardedBecause[s.Reason])
		news = append(news, Notice{ID: told.nextID(o.Epoch, ds.UID), Kind: Unguarded, Time: now, Facts: Facts{
			Namespace: ds.Namespace, Name: ds.Name, Images: imagesOf(ds.Template), Reason: string(s.Reason),
			Message: text.Truncate(cause, maxMessage), Command: "rollcall doctor",
		}})
		told.Unguarded = true
		o.setTold(ds.UID, told)
	}
	o.post(news...)
}
