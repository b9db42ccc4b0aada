package history

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/text"
)

// The sizes are of JSON, in bytes.
const (
	// MaxArchiveBytes bounds a DaemonSet's archive. Its actions have at most archivedActionBytes of that, so that they cannot
	// crowd out the rollouts.
	MaxArchiveBytes     = 64 << 10
	archivedActionBytes = 24 << 10
	// MaxRecentBytes bounds the rollouts in a policy's status, and likewise its actions. Either list comes near it only while
	// the archive cannot be written.
	MaxRecentBytes = 12 << 10
	// recentActions is the CRD's limit.
	recentActions = 32
	// envelopeBytes is more than all the fields beside the lists take.
	envelopeBytes = 256

	// MaxReasonBytes is the CRD's limit on an action's reason, and maxUserBytes that on its user.
	MaxReasonBytes = 512
	maxUserBytes   = 512
	detailBytes    = 256

	// These keep one rollout within MaxRecentBytes.
	nameBytes    = 128
	messageBytes = 1024
	imageBytes   = 512
	imagesBytes  = 2048
	nodesBytes   = 1024
	maxWaves     = 24
)

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("a history does not encode: %v", err))
	}
	return data
}

// shorten returns s, or as much of it as has at most limit bytes with the ellipsis.
func shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return text.Truncate(s, limit-len(text.Ellipsis))
}

// clip is shorten for the size in JSON, where one byte can take six.
func clip[S ~string](s S, limit int) S {
	const widestEscape = 6
	short := shorten(string(s), limit)
	for widestEscape*len(short) > limit {
		over := len(encode(short)) - len(`""`) - limit
		if over <= 0 {
			break
		}
		short = shorten(short, len(short)-(over+widestEscape-1)/widestEscape)
	}
	return S(short)
}

// firstFitting returns the first of some names that fit in total bytes, each clipped.
func firstFitting(names []string, each, total int) (kept []string) {
	for _, name := range names {
		name = clip(name, each)
		if total -= len(encode(name)) + len(","); total < 0 {
			break
		}
		kept = append(kept, name)
	}
	return kept
}

// lastFitting returns the last items of a list that fit in total bytes, and the bytes that they take.
func lastFitting[T any](items []T, total int) (kept []T, size int) {
	for i, item := range slices.Backward(items) {
		next := size + len(encode(item)) + len(",")
		if next > total {
			return items[i+1:], size
		}
		size = next
	}
	return items, size
}

// fit bounds a rollout, and counts what it leaves out. Doing that twice changes nothing more.
func fit(r v1alpha1.RolloutRecord) v1alpha1.RolloutRecord {
	r.Revision, r.From, r.RolledBackTo = clip(r.Revision, nameBytes), clip(r.From, nameBytes), clip(r.RolledBackTo, nameBytes)
	r.Outcome, r.Reason, r.Gate = clip(r.Outcome, nameBytes), clip(r.Reason, nameBytes), clip(r.Gate, nameBytes)
	r.Message, r.Nodes = clip(r.Message, messageBytes), firstFitting(r.Nodes, imageBytes, nodesBytes)
	images := firstFitting(r.Images, imageBytes, imagesBytes)
	r.Images, r.DroppedImages = images, r.DroppedImages+int32(len(r.Images)-len(images))
	r.Waves = slices.Clone(r.Waves)
	if over := len(r.Waves) - maxWaves; over > 0 {
		// The canary and the latest waves tell most.
		r.Waves, r.DroppedWaves = slices.Delete(r.Waves, 1, 1+over), r.DroppedWaves+int32(over)
	}
	for i := range r.Waves {
		r.Waves[i].Name = clip(r.Waves[i].Name, nameBytes)
	}
	return r
}

// fitAction bounds a new action. Half a name would be another's, so a name that is too long is left out.
func fitAction(a v1alpha1.Action) v1alpha1.Action {
	a.Reason = shorten(strings.ToValidUTF8(a.Reason, "?"), MaxReasonBytes)
	a.Revision, a.Detail = shorten(a.Revision, nameBytes), shorten(a.Detail, detailBytes)
	if len(a.User) > maxUserBytes {
		a.User = ""
	}
	a.Verified = a.Verified && a.User != ""
	return a
}

// lastActions returns as many of the last actions as a policy's status may hold.
func lastActions(actions []v1alpha1.Action) []v1alpha1.Action {
	kept, _ := lastFitting(actions[max(0, len(actions)-recentActions):], MaxRecentBytes)
	return kept
}

// fitRecent bounds what a policy's status holds. The oldest go first. Gaps in the numbers show which rollouts those were.
func fitRecent(h v1alpha1.History) v1alpha1.History {
	h.Rollouts = slices.Clone(h.Rollouts)
	for i := range h.Rollouts {
		h.Rollouts[i] = fit(h.Rollouts[i])
	}
	if len(h.Rollouts) > 1 {
		h.Rollouts, _ = lastFitting(h.Rollouts, MaxRecentBytes)
	}
	actions := lastActions(h.Actions)
	h.Actions, h.DroppedActions = actions, h.DroppedActions+int32(len(h.Actions)-len(actions))
	return h
}
