package roll

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"rollcall.dev/rollcall/internal/kube"
	"rollcall.dev/rollcall/internal/model/cluster"
	"rollcall.dev/rollcall/internal/text"
)

const (
	leaseDuration = 15 * time.Second
	renewInterval = 2 * time.Second
	// leaseMaxAge is how old the last renewal may be when a pod is deleted.
	leaseMaxAge = 5 * time.Second
	leasePoll   = 500 * time.Millisecond
)

// lease keeps two rolls from pacing one DaemonSet. client-go's leader election would wait for a live holder to
// finish, whereas a roll must refuse to start.
type lease struct {
	client coordinationclient.LeaseInterface
	ds     *cluster.DaemonSet
	holder string
	clock  clock.Clock

	mutex sync.Mutex
	// renewed has no monotonic reading, because only the wall clock runs while a laptop sleeps.
	renewed time.Time
}

func (l *lease) name() string {
	const prefix = "rollcall-roll-"
	if len(prefix+l.ds.Name) > validation.DNS1123SubdomainMaxLength {
		return prefix + string(l.ds.UID)
	}
	return prefix + l.ds.Name
}

// acquire takes the Lease, and reports whether it did. A user who may not write the Lease gets a warning, but is still
// refused if it can be read and has a live holder.
func (l *lease) acquire(ctx context.Context, client *kube.Client, screen Screen) (bool, error) {
	missing, err := missingRights(ctx, client, l.rights()...)
	if err != nil {
		return false, err
	}
	free, err := l.waitUntilFree(ctx, screen)
	switch {
	case err != nil && !apierrors.IsForbidden(err):
		return false, err
	case len(missing) > 0:
		screen.Log(Warning, "no right to "+strings.Join(missing, ", or to ")+", so nothing keeps a second roll from running beside this one")
		return false, nil
	case err != nil:
		return false, err
	}
	err = l.write(ctx, free)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return false, l.heldError("someone who began at the same moment")
	}
	return err == nil, err
}

// read returns nil if there is no Lease.
func (l *lease) read(ctx context.Context) (*coordinationv1.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	found, err := l.client.Get(ctx, l.name(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read Lease %s: %w", l.name(), err)
	}
	return found, nil
}

func holderOf(object *coordinationv1.Lease) string {
	if object == nil {
		return ""
	}
	return ptr.Deref(object.Spec.HolderIdentity, "")
}

// waitUntilFree returns the Lease, if any, once it is free or has gone unrenewed for its duration. It does not compare
// clocks: the holder is alive if the Lease changes during the wait.
func (l *lease) waitUntilFree(ctx context.Context, screen Screen) (*coordinationv1.Lease, error) {
	first, err := l.read(ctx)
	if err != nil || holderOf(first) == "" {
		return first, err
	}
	screen.Log(Note, fmt.Sprintf("waiting up to %s to see if the roll of %s is still running", leaseDuration, holderOf(first)))
	for since := l.clock.Now(); ; {
		if err := sleep(ctx, l.clock, leasePoll); err != nil {
			return nil, err
		}
		expired := l.clock.Since(since) > leaseDuration
		switch latest, err := l.read(ctx); {
		case err != nil || holderOf(latest) == "":
			return latest, err
		case latest.ResourceVersion != first.ResourceVersion:
			return nil, l.heldError(holderOf(latest))
		case expired:
			return latest, nil
		}
	}
}

var errAnotherRoll = errors.New("another roll is pacing")

func (l *lease) heldError(holder string) error {
	return fmt.Errorf("%w ds/%s, run by %s; let it finish or stop it there, and follow it with %s",
		errAnotherRoll, l.ds.Name, holder, text.DaemonSet{Namespace: l.ds.Namespace, Name: l.ds.Name}.Hint("status", "--watch"))
}

// write takes or renews the Lease, unless it has changed since object was read.
func (l *lease) write(ctx context.Context, object *coordinationv1.Lease) (err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	now := l.clock.Now().Round(0)
	spec := coordinationv1.LeaseSpec{
		HolderIdentity: &l.holder, LeaseDurationSeconds: new(int32(leaseDuration / time.Second)), RenewTime: &metav1.MicroTime{Time: now},
	}
	if object == nil {
		owner := l.ds.OwnerReference()
		owner.Controller, owner.BlockOwnerDeletion = nil, nil
		object = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: l.name(), OwnerReferences: []metav1.OwnerReference{owner}}, Spec: spec}
		_, err = l.client.Create(ctx, object, metav1.CreateOptions{FieldManager: kube.FieldManager})
	} else {
		object.Spec = spec
		_, err = l.client.Update(ctx, object, metav1.UpdateOptions{FieldManager: kube.FieldManager})
	}
	if err != nil {
		return fmt.Errorf("write Lease %s: %w", l.name(), err)
	}
	l.renewed = now
	return nil
}

// confirm makes sure that the Lease is still ours, renewing it if that was last done more than maxAge ago.
func (l *lease) confirm(ctx context.Context, maxAge time.Duration) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.renewedWithin(maxAge) {
		return nil
	}
	object, err := l.read(ctx)
	if err != nil {
		return err
	}
	if holder := holderOf(object); holder != l.holder && holder != "" {
		return stopf("another roll, run by %s, has taken over ds/%s", holder, l.ds.Name)
	}
	return l.write(ctx, object)
}

// renewedWithin is false if the clock has been set back, because the renewal's age is then unknown.
func (l *lease) renewedWithin(maxAge time.Duration) bool {
	age := l.clock.Since(l.renewed)
	return age >= 0 && age < maxAge
}

// renewUntilDone renews the Lease until ctx ends, and then releases it. The next confirm reports any failure.
func (l *lease) renewUntilDone(ctx context.Context) {
	for sleep(ctx, l.clock, renewInterval) == nil {
		_ = l.confirm(ctx, 0)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	object, _ := l.read(ctx)
	if holderOf(object) != l.holder {
		return
	}
	// If neither works, the Lease expires.
	if l.client.Delete(ctx, object.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &object.ResourceVersion}}) != nil {
		object.Spec.HolderIdentity = nil
		_, _ = l.client.Update(ctx, object, metav1.UpdateOptions{FieldManager: kube.FieldManager})
	}
}

// newHolder returns a unique holderIdentity that tells a person who runs this roll.
func newHolder() string {
	name := "someone"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname() // The host name is only informative.
	return fmt.Sprintf("%s@%s (pid %d, %s)", name, host, os.Getpid(), rand.String(5))
}
