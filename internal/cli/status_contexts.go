package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"rollcall.dev/rollcall/internal/analysis/explain"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/text"
)

const (
	// firstAnswerTime is how long each of several clusters has to log in and answer a request, unless a flag says otherwise.
	firstAnswerTime = 15 * time.Second
	// readingTime is how long one that has answered may take in all, since it may be large.
	readingTime = 2 * time.Minute
)

// contextStatus is what is known of one of several clusters.
type contextStatus struct {
	name string
	sel  selection
	// read is set once the cluster has been read. Then lost says why the reports may be stale.
	read    bool
	reports []*explain.Report
	unseen  snapshot.Unseen
	lost    error
	// err is why there is no answer, and ended is set once nothing more will come.
	err   error
	ended bool
}

// unreachable marks the error of a cluster that has not answered, as opposed to one that has refused.
type unreachable struct{ error }

// contextQuery asks one of several clusters. It prints nothing.
type contextQuery struct {
	*app

	flags *statusFlags
	// loggedIn and answered say how far it has come.
	loggedIn, answered atomic.Bool
}

// newContextQuery returns nil, and a status that has ended, for a context that cannot be used.
func (a *app) newContextQuery(f *statusFlags, name string, args []string) (*contextQuery, contextStatus) {
	status := contextStatus{name: name}
	connection, err := a.connection.inContext(name)
	q := &contextQuery{app: &app{IOStreams: a.IOStreams, connection: connection, values: a.values, plugin: a.plugin}, flags: f}
	if err == nil {
		status.sel, err = q.selection(&f.input, args)
	}
	if err != nil {
		status.err, status.ended = unreachable{err}, true
		return nil, status
	}
	connection.wrap = func(next http.RoundTripper) http.RoundTripper { return answerWatch{next, q} }
	return q, status
}

// answerWatch notes a query's progress.
type answerWatch struct {
	next  http.RoundTripper
	query *contextQuery
}

func (w answerWatch) RoundTrip(request *http.Request) (*http.Response, error) {
	w.query.loggedIn.Store(true)
	response, err := w.next.RoundTrip(request)
	if err == nil && response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusUnauthorized {
		w.query.answered.Store(true)
	}
	return response, err
}

// deadlines returns how long the cluster has for its first answer, and to be read whole.
func (q *contextQuery) deadlines() (first, whole time.Duration) {
	if q.flags.timeout > 0 {
		return q.flags.timeout, q.flags.timeout
	}
	perRequest, _ := clientcmd.ParseTimeout(q.connection.flags.Timeout) // Loading the config has checked it.
	first = cmp.Or(perRequest, firstAnswerTime)
	return first, max(first, readingTime)
}

// run publishes each change of the status, and last one that has ended. It keeps to the deadlines whatever the work is
// stuck in, since a credential plugin heeds no context.
func (q *contextQuery) run(ctx context.Context, status contextStatus, publish func(contextStatus)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changes, server := make(chan contextStatus), q.connection.host
	go q.ask(ctx, status, func(next contextStatus) {
		select {
		case changes <- next:
		case <-ctx.Done():
		}
	})
	first, whole := q.deadlines()
	firstDue, wholeDue := time.After(first), time.After(whole)
	for !status.ended {
		select {
		case <-ctx.Done():
			return
		case status = <-changes:
		case <-firstDue:
			if !q.answered.Load() {
				status.err, status.ended = q.tooSlow(server, first), true
			}
		case <-wholeDue:
			switch {
			case !status.read:
				status.err, status.ended = q.tooSlow(server, whole), true
			case q.flags.timeout > 0:
				status.err, status.ended = status.lost, true
			}
		}
		publish(status)
	}
}

func (q *contextQuery) tooSlow(server string, limit time.Duration) error {
	what := "the API server at " + server + " did not answer"
	if q.answered.Load() {
		what = "the cluster at " + server + " could not be read"
	} else if !q.loggedIn.Load() {
		what = "the kubeconfig's credential plugin did not finish"
	}
	return unreachable{fmt.Errorf("%s within %s; --timeout gives it longer", what, text.Duration(limit))}
}

// ask reads the cluster once, or follows it until --wait has its answer or ctx ends.
func (q *contextQuery) ask(ctx context.Context, status contextStatus, publish func(contextStatus)) {
	take := func(r reportSet, lost error) {
		for _, report := range r.reports {
			report.Context = status.name
		}
		status.read, status.reports, status.unseen, status.lost = true, r.reports, r.unseen(), nil
		if lost != nil {
			status.lost = unreachable{q.connection.describeError(lost)}
		}
	}
	var err error
	if q.flags.wait || q.flags.watch {
		endless := *q.flags
		endless.timeout = 0
		watch := &statusWatch{app: q.app, flags: &endless, sel: status.sel}
		err = watch.follow(ctx, func() error {
			take(watch.last, watch.lost)
			publish(status)
			return nil
		})
	} else {
		var r reportSet
		if r, err = q.report(ctx, &q.flags.input, status.sel); err == nil {
			take(r, nil)
		}
	}
	if err != nil {
		if status.err = errors.New(q.suggested().Message(q.connection.describeError(err).Error())); !q.answered.Load() {
			status.err = unreachable{status.err}
		}
	}
	status.ended = true
	publish(status)
}

// rows returns a cluster's reports, or one that says why there are none.
func (s contextStatus) rows() []*explain.Report {
	if s.err == nil {
		return s.reports
	}
	phase := explain.Unread
	if errors.As(s.err, &unreachable{}) {
		phase = explain.Unreachable
	}
	reason := strings.Join(strings.Fields(s.err.Error()), " ")
	return []*explain.Report{explain.Unanswered(s.name, s.sel.namespace, s.sel.name, phase, reason)}
}

// contextStatuses are in the order in which the contexts were given.
type contextStatuses []contextStatus

func (all contextStatuses) rows() (rows []*explain.Report) {
	for _, s := range all {
		rows = append(rows, s.rows()...)
	}
	return rows
}

// where names the contexts that have a report that passes a test. It is empty if none has.
func (all contextStatuses) where(test func(*explain.Report) bool) string {
	var names []string
	for _, s := range all {
		if slices.ContainsFunc(s.rows(), test) {
			names = append(names, s.name)
		}
	}
	return text.Names(names, 0)
}

// outcome gives the exit code. No answer outweighs a bad one.
func (all contextStatuses) outcome(f *statusFlags) error {
	var faults []string
	note := func(what string, test func(*explain.Report) bool) bool {
		names := all.where(test)
		if names != "" {
			faults = append(faults, what+" "+names)
		}
		return names != ""
	}
	unanswered := note("no answer from", (*explain.Report).Unanswered)
	if f.wait {
		note("the rollout failed in", (*explain.Report).Failed)
		note("not rolled out in", func(r *explain.Report) bool { return !r.Done && !r.Failed() && !r.Unanswered() })
	}
	switch message := strings.Join(faults, "; "); {
	case unanswered:
		return errors.New(message)
	case message != "" || (!f.wait && all.where(func(r *explain.Report) bool { return !r.Healthy }) != ""):
		return refusal{message}
	default:
		return nil
	}
}

// statusOfSeveral asks clusters side by side.
func (a *app) statusOfSeveral(ctx context.Context, f *statusFlags, names, args []string) error {
	if f.dumped() {
		return errors.New("a dump is of one cluster: give --from or several contexts, not both")
	}
	// A slip in the command line is one error, and not a row for each cluster.
	if _, err := a.selection(&input{allNamespaces: true, selector: f.selector}, args); err != nil {
		return err
	}
	all, queries := make(contextStatuses, len(names)), make([]*contextQuery, len(names))
	stop, err := relayPlugins(a.ErrOut, func() {
		for i, name := range names {
			queries[i], all[i] = a.newContextQuery(f, name, args)
		}
	})
	if err != nil {
		return err
	}
	view := a.newContextsView(ctx, f)
	err = all.gather(ctx, queries, view.show)
	stop()
	if err := cmp.Or(view.close(), err); err != nil {
		return err
	}
	switch {
	case ctx.Err() == nil:
		return cmp.Or(view.conclude(all), all.outcome(f))
	case f.watch && !f.wait:
		return view.conclude(all)
	default:
		return errors.New("interrupted; any rollout goes on")
	}
}

// gather runs the queries, and calls changed with each news, until all have ended or ctx does.
func (all contextStatuses) gather(ctx context.Context, queries []*contextQuery, changed func(contextStatuses) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	news := make(chan func())
	for i, q := range queries {
		if q != nil {
			go q.run(ctx, all[i], func(status contextStatus) {
				select {
				case news <- func() { all[i] = status }:
				case <-ctx.Done():
				}
			})
		}
	}
	for {
		if err := changed(all); err != nil || !slices.ContainsFunc(all, func(s contextStatus) bool { return !s.ended }) {
			return err
		}
		select {
		case store := <-news:
			store()
		case <-ctx.Done():
			return nil
		}
	}
}
