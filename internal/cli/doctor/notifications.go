package doctor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"rollcall.dev/rollcall/internal/analysis/notice"
	"rollcall.dev/rollcall/internal/files/endpoints"
	"rollcall.dev/rollcall/internal/kube/outbox"
	"rollcall.dev/rollcall/internal/kube/remote"
	"rollcall.dev/rollcall/internal/kube/rights"
	"rollcall.dev/rollcall/internal/text"
)

// testPatience is how long the controller has to notice a test, make it and store the results.
const testPatience = 3 * remote.NotifyTimeout

var errNoReceivers = errors.New("no controller that sends notifications is leading")

// Notifications is how the receivers fare. Its zero value is for a controller that has none.
type Notifications struct {
	// Queues are by the receiver's name.
	Queues Seen[map[string]*notice.Queue]
	// Missing are the rights that the controller lacks to store them.
	Missing []rights.Right
	// Tested is set if a test message was asked for.
	Tested bool
}

// notifying returns the namespace of the outbox; it is empty unless a controller with receivers leads.
func (f *Facts) notifying() string {
	if leaders := f.leaders(); len(leaders) > 0 && leaders[0].Profile.Notifies {
		return leaders[0].Namespace
	}
	return ""
}

func readOutbox(ctx context.Context, store outbox.Store) (*notice.Outbox, error) {
	stored, err := store.Get(ctx)
	if err != nil {
		return &notice.Outbox{}, err
	}
	o, err := stored.Outbox()
	return cmp.Or(o, &notice.Outbox{}), err
}

func (x *collector) readNotifications(ctx context.Context) {
	namespace := x.notifying()
	if namespace == "" {
		return
	}
	o, err := readOutbox(ctx, outbox.Store{ConfigMaps: x.client.Typed.CoreV1().ConfigMaps(namespace)})
	x.Notifications.Queues = seen(o.Queues, err)
	if profile, _ := x.installed(); profile.User != "" {
		// If they cannot be reviewed, the finding about the controller's rights says so.
		x.Notifications.Missing, _ = rights.Of(x.client.Typed, authenticationv1.UserInfo{Username: profile.User, Groups: profile.Groups}).Missing(ctx, rights.Notifications(namespace))
	}
}

// TestNotifications sends each receiver a test message, and notes how that went. The controller sends it, unless a file with
// receivers is given.
func (f *Facts) TestNotifications(ctx context.Context, config *rest.Config, file *endpoints.File) error {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	test := notice.NewTest(string(uuid.NewUUID()), time.Now())
	switch f.Notifications.Tested = true; {
	case file != nil:
		cluster := file.Cluster
		cluster.UID = cmp.Or(outbox.ClusterUID(ctx, client), "unknown")
		f.Notifications.Queues = seen(testFromHere(ctx, file.Notifications, cluster, test), nil)
	case f.notifying() == "":
		f.Notifications.Queues.Err = errNoReceivers
	default:
		f.Notifications.Queues = seen(testByController(ctx, outbox.Store{ConfigMaps: client.CoreV1().ConfigMaps(f.notifying())}, test.ID))
	}
	return ctx.Err()
}

func testFromHere(ctx context.Context, receivers []endpoints.Receiver, cluster notice.Cluster, test notice.Notice) map[string]*notice.Queue {
	queues := map[string]*notice.Queue{}
	var sends []func()
	for _, r := range receivers {
		q := &notice.Queue{}
		queues[r.Name], sends = q, append(sends, func() { q.Failure = remote.Notify(ctx, r, cluster, test).Failure })
	}
	inParallel(sends...)
	return queues
}

func testByController(ctx context.Context, store outbox.Store, id string) (map[string]*notice.Queue, error) {
	if err := store.AskForTest(ctx, id); err != nil {
		return nil, err
	}
	var o *notice.Outbox
	err := wait.PollUntilContextTimeout(ctx, time.Second/2, testPatience, true, func(ctx context.Context) (_ bool, err error) {
		o, err = readOutbox(ctx, store)
		return o.Tested == id, err
	})
	if wait.Interrupted(err) {
		err = errors.New("the controller has not reported on it within " + text.Duration(testPatience))
	}
	return o.Queues, err
}

func (d *diagnosis) notifications() {
	n := d.Notifications
	if len(n.Missing) > 0 {
		d.addFinding(Problem, grantRights, "a new leader may lose or repeat notifications, as the controller may not %s", rights.Join(n.Missing))
	}
	switch err := n.Queues.Err; {
	case err != nil && n.Tested:
		d.addFinding(Problem, "check the controller's log and its --endpoints, or give that file with --endpoints to send from here", "no test message is known to be sent: %v", err)
	case err != nil && (len(n.Missing) == 0 || !apierrors.IsNotFound(err)):
		d.unchecked("how the receivers fare", err)
	}
	if n.Queues.Err != nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(n.Queues.Value)) {
		if q := n.Queues.Value[name]; q != nil {
			d.receiver(name, q)
		}
	}
}

func (d *diagnosis) receiver(name string, q *notice.Queue) {
	detail := ""
	if q.Paused(d.Now) {
		detail = "; it gets nothing until " + text.Clock(q.PausedUntil)
	}
	if len(q.Notices) > 0 {
		detail += "; waiting for it: " + text.Count(len(q.Notices), "notification")
	}
	const fix = "check the receiver and its entry in the file of --endpoints, then run `rollcall doctor --test-notifications`"
	switch tested := d.Notifications.Tested; {
	case q.Failure != "" && tested:
		d.addFinding(Problem, fix, "receiver %s has not got the test message: it %s%s", name, q.Failure, detail)
	case q.Failure != "":
		d.addFinding(Warning, fix, "at the last try, receiver %s %s%s", name, q.Failure, detail)
	case tested:
		d.ok("receiver %s has accepted a test message", name)
	default:
		d.ok("receiver %s has no failed delivery%s", name, detail)
	}
}
