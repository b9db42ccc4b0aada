package recorder

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"rollcall.dev/rollcall/internal/model/cluster"
)

const (
	// replaySeconds is how long one replaying watch lasts. Two seconds before its end the server says how far it has come.
	replaySeconds = 3
	// silentReplays is how many watches in a row must bring nothing to show that there is nothing more.
	silentReplays = 3
)

// replay yields the changes to a resource between two resource versions, for as long as yield returns true.
func replay[O metav1.Object](ctx context.Context, open cache.WatchFuncWithContext, from, to string, yield func(O, watch.EventType) bool) error {
	for silent := 0; cluster.Precedes(from, to) && silent < silentReplays; silent++ {
		began := time.Now()
		watcher, err := open(ctx, metav1.ListOptions{ResourceVersion: from, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(replaySeconds))})
		if err != nil {
			return err
		}
		reached, err := drain(watcher, from, to, yield)
		switch {
		case err != nil:
			return err
		case reached != from:
			from, silent = reached, -1
		case time.Since(began) < replaySeconds*time.Second:
			return errors.New("the connection broke")
		}
	}
	return nil
}

// drain reads a watch until it ends or the replay does, and returns how far that has come.
func drain[O metav1.Object](watcher watch.Interface, from, to string, yield func(O, watch.EventType) bool) (string, error) {
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		object, ok := event.Object.(O)
		if !ok {
			return "", apierrors.FromObject(event.Object)
		}
		from = object.GetResourceVersion()
		if cluster.Precedes(to, from) || (event.Type != watch.Bookmark && !yield(object, event.Type)) || from == to {
			return to, nil
		}
	}
	return from, nil
}
