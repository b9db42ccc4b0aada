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

type notes = mirror[*metav1.ObjectMeta, string]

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
	return newMirror(new(sync.Mutex), byName, reduce, func(before, after *string) {
		*changes = append(*changes, fmt.Sprintf("%s>%s", text(before), text(after)))
	})
}

func TestMirror(t *testing.T) {
	type step func(*notes) error
	watch := func(o *metav1.ObjectMeta) step { return func(m *notes) error { return m.Update(o) } }
	gone := func(o *metav1.ObjectMeta) step { return func(m *notes) error { return m.Delete(o) } }
	wrote := func(o *metav1.ObjectMeta) step { return func(m *notes) error { m.wrote(o); return nil } }
	list := func(version string, all ...any) step { return func(m *notes) error { return m.Replace(all, version) } }
	streamed := func(o *metav1.ObjectMeta) step {
		return func(m *notes) error {
			item, err := m.Transformer()(o)
			if err != nil {
				return err
			}
			return m.Replace([]any{item}, o.ResourceVersion)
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
			[]step{wrote(note("a", "u", "10", "ours")), watch(note("a", "u", "9", "stale")), watch(note("a", "u", "11", "later"))},
			[]string{"old>ours", "ours>later"},
		},
		"the echo of our write is no change": {
			[]step{wrote(note("a", "u", "10", "ours")), watch(note("a", "u", "10", "ours")), gone(note("a", "u", "11", "ours"))},
			[]string{"old>ours", "ours>"},
		},
		"a list that began before our write does not undo it": {
			[]step{wrote(note("a", "u", "10", "ours")), list("9", note("a", "u", "8", "old")), watch(note("a", "u", "11", "later"))},
			[]string{"old>ours", "ours>ours", "ours>later"},
		},
		"a list that began after our write does": {
			[]step{wrote(note("a", "u", "10", "ours")), list("12")}, []string{"old>ours", "ours>"},
		},
		"a late answer does not undo the watch": {
			[]step{watch(note("a", "u", "11", "later")), wrote(note("a", "u", "10", "ours"))}, []string{"old>later"},
		},
		"a late answer does not revive a deleted object": {
			[]step{gone(note("a", "u", "11", "old")), wrote(note("a", "u", "10", "ours"))}, []string{"old>"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var changes []string
			m := newNotes(&changes)
			if m.isFilled() {
				t.Fatal("filled before the first list")
			}
			for _, step := range append([]step{list("8", note("a", "u", "8", "old"))}, c.steps...) {
				if err := step(m); err != nil {
					t.Fatal(err)
				}
			}
			if want := append([]string{">old"}, c.want...); !slices.Equal(changes, want) || !m.isFilled() {
				t.Errorf("got changes %q and filled=%t, want %q", changes, m.isFilled(), want)
			}
		})
	}
}

func TestMirrorRefusesAnotherType(t *testing.T) {
	m := newNotes(new([]string))
	if m.Add("text") == nil || m.Replace([]any{"text"}, "1") == nil {
		t.Error("a string was accepted")
	}
}

func TestOnlyTheWatchDatesAChange(t *testing.T) {
	var versions []string
	m := newNotes(new([]string))
	m.changed = func(_, _ *string) { versions = append(versions, m.changedAt) }
	err := errors.Join(m.Update(note("a", "u", "9", "watched")), m.Replace([]any{note("a", "u", "12", "listed")}, "20"))
	m.wrote(note("a", "u", "21", "ours"))
	if err = errors.Join(err, m.Delete(note("a", "u", "22", "ours"))); err != nil || !slices.Equal(versions, []string{"9", "", "", "22"}) {
		t.Errorf("the changes were dated %q; error: %v", versions, err)
	}
}
