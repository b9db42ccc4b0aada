package config

import (
	"time"

	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/configmap"
)

// When new pods have worked with changed ConfigMaps, the earlier content may be good, or may be what the change mended. Only pods
// that started with it can tell: an older pod may never have read it.

// period is a time in which ConfigMaps had some content.
type period struct{ from, until time.Time }

func (p period) equal(other period) bool {
	return p.from.Equal(other.from) && p.until.Equal(other.until)
}

// hasStarted reports whether a pod was made in the period, and has been Ready with no restart since before its end.
func (p period) hasStarted(pod *cluster.Pod) bool {
	return pod.Created.After(p.from) && pod.SteadySince().Before(p.until)
}

// lastCopied returns when the newest of some copies was made.
func (k *Keeper) lastCopied(copies configmap.Set) (at time.Time) {
	for _, c := range k.inputs.Copies {
		if copies[c.Source] == c.Name && c.Created.After(at) {
			at = c.Created
		}
	}
	return at
}

// earlierHasLasted reports whether running pods show that the content before the change is fit to go back to.
func (k *Keeper) earlierHasLasted() bool {
	return k.nodes.Size(lastedWithEarlier) > k.nodes.Size(unwell)
}
