package controller

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/model/history"
)

const (
	// archiveTimeout is the longest that a write to the history's archive holds up a status.
	archiveTimeout = 3 * time.Second
	// archiveRetry is the pause after one that failed, or that the watch has not shown.
	archiveRetry = 10 * time.Second
)

// archiveState is what the controller remembers of its writes to a DaemonSet's archive.
type archiveState struct {
	// sent is the number of the latest, which is not sent again before retryAt.
	sent    int64
	retryAt time.Time
	// tried is set once this process has tried whether names are enforced, and failing while the writes fail.
	tried, failing bool
}

// archiveHistory writes the archive that is due. A failure holds up nothing: the policy's status keeps what the archive lacks.
func (s *daemonSetSync) archiveHistory(ctx context.Context) {
	write, state, now := s.decision.Archive, &s.state.archive, s.ctrl.clock.Now()
	if write == nil {
		return
	}
	if write.Number() == state.sent && now.Before(state.retryAt) {
		s.ctrl.queue.AddAfter(s.name, state.retryAt.Sub(now))
		return
	}
	err := s.writeArchive(ctx, write, !state.tried)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		// The policy has changed, which queues the DaemonSet again.
		return
	}
	if err != nil && !state.failing && ctx.Err() == nil && !namespaceTerminating(err) {
		s.logger().Error(err, "The history cannot be archived; the policy's status keeps its newest part")
	}
	*state = archiveState{sent: write.Number(), retryAt: now.Add(archiveRetry), tried: state.tried || err == nil, failing: err != nil}
	if err != nil {
		s.ctrl.queue.AddAfter(s.name, archiveRetry)
	}
}

// writeArchive first tries whether names are enforced, if the archive is to vouch for one or if it is told to.
func (s *daemonSetSync) writeArchive(ctx context.Context, write *history.Write, tryNames bool) (err error) {
	ctx, cancel := context.WithTimeout(ctx, archiveTimeout)
	defer cancel()
	enforced := write.WasEnforced()
	if s.policy != nil && (tryNames || write.ClaimsNames()) {
		if enforced, err = s.ctrl.client.NamesEnforced(ctx, s.policy.object); err != nil {
			return err
		}
	}
	_, err = s.ctrl.client.WriteRevision(ctx, &cluster.DaemonSet{Namespace: s.name.Namespace, Name: s.name.Name}, write.Change(enforced))
	return err
}

// syncHistoryRemains archives the history of a DaemonSet that is gone, and deletes it when its time is up. It reports whether it
// has written the left-over policy's status, which queues the name again.
func (s *daemonSetSync) syncHistoryRemains(ctx context.Context) (wroteStatus bool, err error) {
	var recent v1alpha1.History
	if s.policy != nil {
		recent = s.policy.policy.Status.History
	}
	now := s.ctrl.clock.Now()
	expiry := history.Open(s.name.AsNamespacedName(), s.ctrl.cache.revisionsIn(s.name.Namespace)).Expire(recent, now)
	if expiry.Write != nil {
		return false, s.writeArchive(ctx, expiry.Write, false)
	}
	if !equality.Semantic.DeepEqual(recent, v1alpha1.History{}) {
		next := s.policy.policy.Status.DeepCopy()
		next.History = v1alpha1.History{}
		return true, s.writePolicyStatus(ctx, next)
	}
	if !expiry.At.IsZero() {
		s.ctrl.queue.AddAfter(s.name, expiry.At.Sub(now))
	}
	for _, change := range expiry.Deletions {
		_, errDelete := s.ctrl.client.WriteRevision(ctx, &cluster.DaemonSet{Namespace: s.name.Namespace, Name: s.name.Name}, change)
		err = errors.Join(err, errDelete)
	}
	return false, err
}
