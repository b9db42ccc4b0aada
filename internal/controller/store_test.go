package controller

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// note is an object whose reduced form is its generateName. Without one, it is of no interest.
func note(name, uid, version, text string) *metav1.ObjectMeta {
	return &metav1.ObjectMeta{Name: name, UID: types.UID(uid), ResourceVersion: version, GenerateName: text}
}

type notes = store[*metav1.ObjectMeta, string]

func newNotes(changes *[]string) *notes {
	reduce := func(object *metav1.ObjectMeta) *string {
		if object.GenerateName == "" {
			return nil
		}
		return &object.GenerateName
	}
	text := func(s *string) string {
		if s == nil {
			return ""
		}
		return *s
	}
	return newStore(new(sync.Mutex), nameKey, reduce, func(before, after *string) {
		*changes = append(*changes, fmt.Sprintf("%s>%s", text(before), text(after)))
	})
}

func TestStore(t *testing.T) {
	type step func(*notes) error
	watch := func(o *metav1.ObjectMeta) step { return func(s *notes) error { return s.Update(o) } }
	gone := func(o *metav1.ObjectMeta) step { return func(s *notes) error { return s.Delete(o) } }
	ownWrite := func(o *metav1.ObjectMeta) step { return func(s *notes) error { s.addOwnWrite(o); return nil } }
	list := func(version string, all ...any) step { return func(s *notes) error { return s.Replace(all, version) } }
	streamed := func(o *metav1.ObjectMeta) step {
		return func(s *notes) error {
			item, err := s.Transformer()(o)
			if err != nil {
				return err
			}
			return s.Replace([]any{item}, o.ResourceVersion)
		}
	}

	// Each case starts from a list that holds the object a, with UID u and the text "old", at version 8.
	for name, c := range map[string]struct {
		steps []step
		want  []string
	}{
		"changes and removals are reported": {
			[]step{watch(note("a", "u", "9", "new")), gone(note("a", "u", "10", "new"))}, []string{"old>new", "new>"},
		},
		"an object of no interest counts as absent": {
			[]step{watch(note("b", "v", "9", "")), watch(note("a", "u", "10", ""))}, []string{"old>"},
		},
		"a list removes what it lacks": {[]step{list("20", note("b", "v", "12", "other"))}, []string{"old>", ">other"}},
		"a streamed list does too":     {[]step{streamed(note("b", "v", "12", "other"))}, []string{"old>", ">other"}},
		"a lagging watch does not undo our write": {
			[]step{ownWrite(note("a", "u", "10", "ours")), watch(note("a", "u", "9", "stale")), watch(note("a", "u", "11", "later"))},
			[]string{"old>ours", "ours>later"},
		},
		"the watch event for our write is no change": {
			[]step{ownWrite(note("a", "u", "10", "ours")), watch(note("a", "u", "10", "ours")), gone(note("a", "u", "11", "ours"))},
			[]string{"old>ours", "ours>"},
		},
		"a list that began before our write does not undo it": {
			[]step{ownWrite(note("a", "u", "10", "ours")), list("9", note("a", "u", "8", "old")), watch(note("a", "u", "11", "later"))},
			[]string{"old>ours", "ours>ours", "ours>later"},
		},
		"a list that began after our write does": {
			[]step{ownWrite(note("a", "u", "10", "ours")), list("12")}, []string{"old>ours", "ours>"},
		},
		"a late response does not undo the watch": {
			[]step{watch(note("a", "u", "11", "later")), ownWrite(note("a", "u", "10", "ours"))}, []string{"old>later"},
		},
		"a late response does not revive a deleted object": {
			[]step{gone(note("a", "u", "11", "old")), ownWrite(note("a", "u", "10", "ours"))}, []string{"old>"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var changes []string
			s := newNotes(&changes)
			if s.hasSynced() {
				t.Fatal("synced before the first list")
			}
			for _, step := range append([]step{list("8", note("a", "u", "8", "old"))}, c.steps...) {
				if err := step(s); err != nil {
					t.Fatal(err)
				}
			}
			if want := append([]string{">old"}, c.want...); !slices.Equal(changes, want) || !s.hasSynced() {
				t.Errorf("got changes %q and synced=%t, want %q", changes, s.hasSynced(), want)
			}
		})
	}
}

func TestStoreRefusesAnotherType(t *testing.T) {
	s := newNotes(new([]string))
	if s.Add("text") == nil || s.Replace([]any{"text"}, "1") == nil {
		t.Error("a string was accepted")
	}
}

func TestOnlyAWatchEventGivesTheExactVersionOfAChange(t *testing.T) {
	var versions []string
	s := newNotes(new([]string))
	s.changed = func(_, _ *string) { versions = append(versions, s.changedAt.From+"-"+s.changedAt.To) }
	err := errors.Join(s.Update(note("a", "u", "9", "watched")), s.Replace([]any{note("a", "u", "12", "listed")}, "20"))
	s.addOwnWrite(note("a", "u", "21", "ours"))
	if err = errors.Join(err, s.Delete(note("a", "u", "22", "ours"))); err != nil || !slices.Equal(versions, []string{"9-9", "9-20", "20-21", "22-22"}) {
		t.Errorf("the changes were dated %q; error: %v", versions, err)
	}
}
