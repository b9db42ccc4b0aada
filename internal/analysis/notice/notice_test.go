package notice_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/guarding"
	"rollcall.dev/rollcall/internal/analysis/notice"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/plan/guard"
)

var everything = notice.Receiver{Name: "all", Format: notice.CloudEvents, Kinds: notice.Kinds, RetryFor: time.Hour}

// rig is an outbox on a fake clock.
type rig struct {
	*notice.Outbox

	t         *testing.T
	now       time.Time
	receivers []notice.Receiver
	dropped   map[notice.Drop]int
}

func newRig(t *testing.T, receivers ...notice.Receiver) *rig {
	r := &rig{Outbox: &notice.Outbox{Epoch: "e"}, t: t, now: time.Unix(1e9, 0), receivers: receivers, dropped: map[notice.Drop]int{}}
	r.restart(r.save())
	return r
}

func (r *rig) save() []byte {
	stored, err := json.Marshal(r.Outbox)
	if err != nil {
		r.t.Fatal(err)
	}
	return stored
}

func (r *rig) restart(stored []byte) {
	r.Outbox = &notice.Outbox{}
	if err := json.Unmarshal(stored, r.Outbox); err != nil {
		r.t.Fatal(err)
	}
	r.Open(r.receivers, r.now, func(_ string, why notice.Drop, count int) { r.dropped[why] += count })
}

// drain delivers all that waits for a receiver.
func (r *rig) drain(receiver string) (sent []notice.Notice) {
	for q := r.Queues[receiver]; ; {
		switch d, wake := q.Next(r.now); {
		case d != nil:
			sent = append(sent, d.Notice)
			q.Settle(d, notice.Result{}, r.now)
		case wake.IsZero():
			return sent
		default:
			r.now = wake
		}
	}
}

func daemonSet(namespace, name string) *cluster.DaemonSet {
	containers := []corev1.Container{{Image: "agent:v1"}}
	template := &cluster.Template{Typed: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: containers, InitContainers: containers}}}
	return &cluster.DaemonSet{Namespace: namespace, Name: name, UID: types.UID(namespace + name), Template: template}
}

// rollout reads a status written as "PHASE REASON STABLE TARGET FIELDS".
func (r *rig) rollout(ds *cluster.DaemonSet, line string) notice.Rollout {
	words, status := strings.SplitN(line+" ", " ", 5), &v1alpha1.DaemonSetPolicyStatus{}
	if err := yaml.UnmarshalStrict([]byte("{"+words[4]+"}"), status); err != nil {
		r.t.Fatal(err)
	}
	status.DaemonSetUID, status.Phase, status.Reason, status.StableRevision, status.TargetRevision = ds.UID, v1alpha1.Phase(words[0]), words[1], words[2], words[3]
	status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: words[1]}}
	return notice.Rollout{DaemonSet: ds, Status: status}
}

const (
	settled   = "Stable UpToDate a a"
	updating  = "Progressing Updating a b progress: {}"
	soaked    = ` a b progress: {wave: {name: canary, soakStart: "2026-01-01T00:00:00.000000Z"}}`
	waiting   = "Waiting AwaitingApproval" + soaked
	failed    = ` a b failedRevisions: [{revision: b, reason: TooManyRestarts, time: "2026-01-01T00:00:00.000000Z"}]`
	halted    = "Halted TooManyRestarts" + failed
	leaving   = "Progressing RollingBack" + failed
	back      = "RolledBack TooManyRestarts" + failed
	byCommand = ", history: {actions: [{id: x, action: rollback}]}"
	empty     = "Waiting EmptyWave a b progress: {}"
	reverted  = "Progressing RollingBack a a abandonedRevisions: [b]"
	nextNode  = `Waiting AwaitingApproval a b progress: {wave: {name: w}}, lastSlotTime: "2026-01-01T00:00:0%d.000000Z"`
)

var stories = map[string]struct {
	statuses []string
	want     string
}{
	"a good release":             {[]string{updating, waiting, "Progressing Updating a b progress: {wave: {name: rest}}", "Stable UpToDate b b"}, "Started b, AwaitingApproval b, Completed b"},
	"a wait that is interrupted": {[]string{waiting, "Progressing Soaking" + soaked, waiting, "Paused Paused" + soaked, waiting}, "Started b, AwaitingApproval b"},
	"approvals by node":          {[]string{fmt.Sprintf(nextNode, 1), updating, fmt.Sprintf(nextNode, 2)}, "Started b, AwaitingApproval b, AwaitingApproval b"},
	"a wave that stays empty":    {[]string{empty, updating, empty}, "Started b, Blocked b"},
	"a wave that gets a node":    {[]string{empty, updating}, "Started b"},
	"a block that is aborted":    {[]string{empty, leaving, back}, "Started b, RolledBack b"},
	"a block that is superseded": {[]string{empty, "Waiting TooManyDown a c progress: {}"}, "Started b, Started c, Blocked c"},
	"a halt and an edit":         {[]string{updating, halted, "Waiting AwaitingStockController" + failed, halted}, "Started b, Halted b"},
	"a retry":                    {[]string{updating, halted, "Progressing Retrying a b", updating, halted}, "Started b, Halted b, Started b, Halted b"},
	"an abort in a wait":         {[]string{waiting, "Waiting AwaitingApproval" + failed + ", progress: {wave: {name: canary}}", leaving, back}, "Started b, AwaitingApproval b, RolledBack b"},
	"a node that returns late":   {[]string{updating, leaving, back, leaving, back, reverted, settled}, "Started b, RolledBack b"},
	"a rollback further back":    {[]string{updating, leaving, back, strings.Replace(leaving, " a ", " z ", 1) + byCommand, strings.Replace(back, " a ", " z ", 1)}, "Started b, RolledBack b, RolledBack b"},
	"a rollback given twice":     {[]string{updating, leaving, leaving + byCommand, back}, "Started b, RolledBack b"},
	"a rollback that halts":      {[]string{updating, leaving, "Halted StableFailing" + failed}, "Started b, RolledBack b unfinished, Halted b"},
	"a rollback that lasts":      {[]string{updating, leaving}, "Started b, RolledBack b unfinished"},
	"a failure on probation":     {[]string{updating, "Stable UpToDate b b", leaving, back}, "Started b, Completed b, RolledBack b"},
	"the template is put back":   {[]string{updating, reverted, settled}, "Started b, RolledBack b"},
	"a superseded release":       {[]string{updating, "Progressing Updating a c progress: {}", "Progressing RollingBack c c abandonedRevisions: [b]"}, "Started b, Started c, Completed c"},
	"a typo":                     {[]string{"Waiting NoMatchingNode a b", "Waiting AwaitingStockController a b", "Waiting NoMatchingNode a b", settled}, "RemovalsHeld b"},
	"labels wiped twice": {[]string{
		"Waiting RemovalsHeld a a removals: {held: 1}", "Waiting RemovalsHeld a a removals: {held: 9}", settled, "Waiting RemovalsHeld a a removals: {held: 1}",
	}, "RemovalsHeld a, RemovalsHeld a"},
}

func TestEachOccasionIsToldOnceUnderOneIDWhereverTheLeaderDies(t *testing.T) {
	ds := daemonSet("ops", "agent")
	for name, story := range stories {
		var ids []string
		for seed := range uint64(20) {
			r, random := newRig(t, everything), rand.New(rand.NewPCG(seed, 0))
			for _, line := range append([]string{settled}, story.statuses...) {
				before := r.save()
				r.Observe(r.rollout(ds, line), r.now)
				if seed > 0 {
					r.restart([][]byte{before, r.save()}[random.IntN(2)])
				}
				r.Observe(r.rollout(ds, line), r.now)
			}
			var got, gotIDs []string
			for _, n := range r.drain("all") {
				got, gotIDs = append(got, string(n.Kind)+" "+n.Revision+map[bool]string{true: " unfinished"}[n.Unfinished]), append(gotIDs, n.ID)
			}
			if seed == 0 {
				ids = gotIDs
			}
			if strings.Join(got, ", ") != story.want || !slices.Equal(ids, gotIDs) || len(slices.Compact(slices.Sorted(slices.Values(ids)))) != len(ids) {
				t.Fatalf("%s, seed %d: told %q as %v, want %q as %v", name, seed, got, gotIDs, story.want, ids)
			}
		}
	}
}

func TestANoticeNamesItsCommandAsTheHistoryDoes(t *testing.T) {
	const (
		abort   = `{id: x, action: abort, user: bob, verified: true, reason: why}`
		aborted = ", history: {actions: [" + abort + "]}"
	)
	for name, c := range map[string]struct {
		statuses []string
		// vouchedFrom is the first status at which the history calls the name verified.
		vouchedFrom int
		verified    bool
	}{
		"archived before the rollback begins": {[]string{"Waiting AwaitingStockController" + failed + aborted, leaving, back}, 0, true},
		"checked during the rollback":         {[]string{leaving + aborted, back}, 1, true},
		"only said to be verified":            {[]string{leaving + aborted, back}, 2, false},
		"followed by a pause and an edit":     {[]string{leaving + ", history: {actions: [" + abort + ", {id: p, action: pause}, {id: e, action: edit}]}", back}, 0, true},
		"where an abort only halts":           {[]string{halted + aborted}, 0, true},
	} {
		r := newRig(t, everything)
		for i, line := range c.statuses {
			rollout := r.rollout(daemonSet("ops", "agent"), line)
			rollout.Verified = func(id string) bool { return id == "x" && i >= c.vouchedFrom }
			r.Observe(rollout, r.now)
			r.restart(r.save())
		}
		want := notice.Action{Action: "abort", User: "bob", Verified: c.verified, Reason: "why"}
		if sent := r.drain("all"); len(sent) != 1 || sent[0].Action == nil || *sent[0].Action != want {
			t.Errorf("%s: told %+v", name, sent)
		}
	}
}

func TestOldNewsIsNotTold(t *testing.T) {
	r, ds := newRig(t, everything), daemonSet("ops", "agent")
	for _, line := range []string{waiting, halted, back, "Waiting RemovalsHeld a a removals: {held: 1}"} {
		r.Overlook(r.rollout(ds, line))
		if r.Observe(r.rollout(ds, line), r.now) || len(r.drain("all")) > 0 {
			t.Errorf("%s was news", line)
		}
	}
}

func TestUnguardedDaemonSetsAreToldTogetherAndOnlyIfThatLasts(t *testing.T) {
	r := newRig(t, everything, notice.Receiver{Name: "team", Format: notice.Slack, Namespaces: []string{"ns-7"}})
	all := make([]notice.Standing, 500)
	for i := range all {
		all[i].DaemonSet = daemonSet(fmt.Sprint("ns-", i), "agent")
	}
	// pass has the DaemonSets take a standing one after the other within spread, and then lets time go by.
	pass := func(standing guarding.Standing, spread, then time.Duration) {
		for elapsed := time.Duration(0); elapsed <= spread+then; elapsed += 2 * time.Second {
			for i := range all {
				if elapsed >= spread*time.Duration(i)/time.Duration(len(all)) {
					all[i].Standing = standing
				}
			}
			r.now = r.now.Add(2 * time.Second)
			r.Survey(all, r.now)
		}
	}
	missing, proved := guarding.Standing{Reason: "GuardMissing", Message: "no guard"}, guarding.Standing{Guarded: true}
	pass(guarding.Standing{Reason: guarding.NoPolicy}, 0, 10*time.Minute)
	pass(guarding.Standing{Reason: guarding.NotFollowed}, 0, time.Minute)
	pass(guarding.Standing{Reason: "PodsUnmarked", Message: guard.Marking}, 10*time.Minute, 20*time.Minute)
	pass(missing, 0, 22*time.Second)
	pass(proved, 0, 0)
	if sent := r.drain("all"); len(sent) > 0 {
		t.Fatalf("a start-up was told as %+v", sent[0])
	}
	for _, standing := range []guarding.Standing{missing, {Reason: guarding.NoPolicy}} {
		pass(standing, 40*time.Second, time.Minute)
		r.restart(r.save())
		pass(standing, 0, 5*time.Minute)
		if sent := r.drain("all"); len(sent) != 1 || sent[0].Count != 500 || sent[0].Reason != string(standing.Reason) {
			t.Errorf("want one summary of 500, got %d messages", len(sent))
		}
		if sent := r.drain("team"); len(sent) != 1 || sent[0].Namespace != "ns-7" || len(sent[0].Images) != 1 {
			t.Errorf("want only the team's DaemonSet, got %+v", sent)
		}
		pass(proved, 0, 0)
	}
	if !r.Survey(nil, r.now) || len(r.Told) > 0 {
		t.Errorf("%d deleted DaemonSets are remembered", len(r.Told))
	}
}

func TestABacklogIsBoundedAndSummedUpForPeople(t *testing.T) {
	r := newRig(t, everything, notice.Receiver{Name: "chat", Format: notice.Slack})
	for i := range 400 {
		for _, line := range []string{updating, halted} {
			r.Observe(r.rollout(daemonSet("ops", fmt.Sprint("agent-", i)), line), r.now)
		}
	}
	events := r.drain("all")
	if halts := len(slices.DeleteFunc(events, func(n notice.Notice) bool { return n.Kind != notice.Halted })); halts != 400 || r.dropped[notice.Overflow] != 300 {
		t.Errorf("%d halts were sent, and %v dropped", halts, r.dropped)
	}
	if chat := r.drain("chat"); len(chat) != 1 || chat[0].Count != 400 {
		t.Errorf("want one summary, got %d messages", len(chat))
	}
}

func TestRetriesAreBounded(t *testing.T) {
	for name, c := range map[string]struct {
		result notice.Result
		tries  int
		drop   notice.Drop
	}{
		"down":                {notice.Result{Failure: "x"}, 65, notice.Expired},
		"refusing":            {notice.Result{Failure: "x", Final: true}, 1, notice.Refused},
		"rate-limiting":       {notice.Result{Failure: "x", Pause: 25 * time.Minute}, 3, notice.Expired},
		"asking for too long": {notice.Result{Failure: "x", Pause: 1000 * time.Hour}, 1, notice.Expired},
	} {
		r, tries := newRig(t, everything), 0
		r.Observe(r.rollout(daemonSet("ops", "agent"), halted), r.now)
		for q, start := r.Queues["all"], r.now; len(q.Notices) > 0; q.Expire(r.now) {
			if d, wake := q.Next(r.now); d != nil {
				tries++
				q.Settle(d, c.result, r.now)
			} else if r.now = wake; wake.Sub(start) > time.Hour {
				t.Fatalf("%s: still waiting after %s", name, wake.Sub(start))
			}
		}
		if tries != c.tries || r.dropped[c.drop] != 1 {
			t.Errorf("%s: %d tries, and %v dropped", name, tries, r.dropped)
		}
	}
}

func TestARetryAfterOutlastsTheLeader(t *testing.T) {
	r := newRig(t, everything)
	r.Observe(r.rollout(daemonSet("ops", "agent"), halted), r.now)
	d, _ := r.Queues["all"].Next(r.now)
	r.Queues["all"].Settle(d, notice.Result{Failure: "x", Pause: time.Minute}, r.now)
	r.restart(r.save())
	if d, wake := r.Queues["all"].Next(r.now); d != nil || wake.Sub(r.now) != time.Minute {
		t.Errorf("got %v, and a wait of %s", d, wake.Sub(r.now))
	}
}

func TestUsersTextStaysTextAndWithinTheLimits(t *testing.T) {
	for _, repeats := range []int{1, 500} {
		hostile := strings.Repeat("<!channel> @here <https://x.test|a> &lt; *b* ```\nNext: rm é", repeats)
		n := notice.Notice{ID: "id", Kind: notice.Halted, Facts: notice.Facts{
			Namespace: "ops", Name: "agent", Images: []string{hostile}, Message: hostile, Command: "rollcall explain -n ops ds/agent",
			Action: &notice.Action{Action: "abort", User: hostile, Reason: hostile},
		}}
		body, _ := notice.Payload(notice.Slack, notice.Cluster{Name: hostile, Context: "my prod"}, n)
		var message map[string]any
		if err := json.Unmarshal(body, &message); err != nil {
			t.Fatal(err)
		}
		words := message["text"].(string)
		if bare := strings.NewReplacer("&amp;", "", "&lt;", "", "&gt;", "").Replace(words); strings.ContainsAny(bare, "<>&") || strings.Contains(words, "@here") ||
			len(words) > 4000 || strings.Count(words, "\nNext:") != 1 || !strings.Contains(words, "\nNext: rollcall explain -n ops ds/agent --context='my prod'\n") {
			t.Errorf("%d bytes: %s", len(words), words)
		}
		if message["mrkdwn"] != false || message["parse"] != "none" || message["link_names"] != false || message["unfurl_links"] != false {
			t.Errorf("Slack may still format %v", message)
		}
	}
}

func TestACloudEvent(t *testing.T) {
	n := notice.Notice{ID: "1", Kind: notice.Halted, Time: time.Unix(0, 0), Facts: notice.Facts{Namespace: "ops", Name: "agent", Message: "why", Command: "what"}}
	body, mediaType := notice.Payload(notice.CloudEvents, notice.Cluster{UID: "0123456789"}, n)
	const want = `{"specversion":"1.0","id":"1","source":"/rollcall/clusters/0123456789","type":"dev.rollcall.Halted","subject":"ops/agent","time":"1970-01-01T00:00:00Z",` +
		`"datacontenttype":"application/json","data":{"cluster":"01234567","event":"Halted","namespace":"ops","name":"agent","message":"why","command":"what"}}`
	if string(body) != want || mediaType != "application/cloudevents+json; charset=utf-8" {
		t.Errorf("got %s as %s", body, mediaType)
	}
}

func TestOnlyANewRequestIsATest(t *testing.T) {
	o := &notice.Outbox{Tested: "1"}
	for id, want := range map[string]bool{"": false, "1": false, "2": true} {
		if o.TestDue(id) != want {
			t.Errorf("the request %q: want %t", id, want)
		}
	}
}
