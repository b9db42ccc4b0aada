package ledger

import (
	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/plan/work"
	"rollcall.dev/rollcall/internal/text"
)

// maxDetail bounds a record's detail in bytes, and with it the size of a page.
const maxDetail = 512

// finding is a cause with the facts behind it. A rule that does not apply returns the zero value.
type finding struct {
	cause                             work.Cause
	detail, newRevision, label, taint string
	changed                           v1alpha1.Change
	// certain is set if rollcall is known to have made the deletion.
	certain bool
}

func unknown(detail string) finding { return finding{cause: CauseUnknown, detail: detail} }

func daemonSetDeleted(pod *Pod) finding {
	return finding{cause: CauseDaemonSetDeleted, detail: "DaemonSet " + pod.DaemonSet + " was deleted"}
}

var nodeRemoved = finding{cause: work.CauseNodeRemoved, detail: "the node is gone"}

func (f finding) found() bool { return f.cause != "" }

// explains reports whether the finding says why the pod was deleted.
func (f finding) explains() bool {
	return f.found() && f.cause != CauseExternal && f.cause != CauseUnknown
}

func (f finding) dependsOnNode() bool {
	return f.cause == work.CausePlacement || f.cause == work.CauseTaint || f.cause == work.CauseCordon || f.cause == work.CauseNodeRemoved
}

func (f finding) record(d *observedDeletion) v1alpha1.Deletion {
	r := d.pod.blankRecord()
	r.Time, r.Cause, r.Detail, r.Inferred = storedTime(d.time), string(f.cause), truncate(f.detail), !f.certain
	r.NewRevision, r.Label, r.Taint, r.Changed = f.newRevision, f.label, f.taint, f.changed
	return r
}

func truncate(detail string) string { return text.Truncate(detail, maxDetail-len(text.Ellipsis)) }

func join(first, second string) string {
	if second == "" {
		return first
	}
	return first + "; " + second
}
