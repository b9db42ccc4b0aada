package explain_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/internal/model/policy"
	"rollcall.dev/rollcall/internal/model/revision"
)

func TestADumpShowsWhatIsHeldBackWithNoPolicy(t *testing.T) {
	for name, c := range map[string]struct {
		strategy                    pt.Edit
		besideStock, released, held bool
	}{
		"in replace mode":            {strategy: pt.Budget("1", "0"), held: true},
		"released":                   {strategy: pt.Budget("1", "0"), released: true},
		"beside stock, and OnDelete": {strategy: pt.OnDelete, besideStock: true, held: true},
		"rolled out by stock":        {strategy: pt.Budget("1", "0"), besideStock: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := pt.NewFleet(t, 3, c.strategy)
			ds, failed := f.Apply(c.strategy, pt.V2)
			stored := []*revision.Stored{revision.NewStored(f.Revisions[0]), revision.NewStored(f.Revisions[1])}
			kept := revision.Kept{Stable: stored[0].Hash(), Failed: []v1alpha1.Failure{{Revision: failed.Hash}}, BesideStock: c.besideStock}
			for _, change := range revision.NewHistory(ds, stored, "").Keep(kept) {
				object := change.Object
				object.APIVersion, object.Kind, object.UID = "apps/v1", "ControllerRevision", types.UID(object.Name)
				f.Revisions = append(f.Revisions, object)
			}
			if c.released {
				f.DaemonSet.SetAnnotations(map[string]string{policy.ReleaseAnnotation: "true"})
			}
			r := report(t, f)
			if (r.Phase == v1alpha1.PhaseHalted) != c.held || r.Healthy == c.held || (len(r.Warnings) > 0) != c.held {
				t.Fatalf("got phase %s, healthy %t, and the warnings:\n%s", r.Phase, r.Healthy, spell(r.Warnings))
			}
			if c.held {
				wantPhrases(t, spell(r.Warnings), "HeldBack: its template failed|fix: change the template|rollcall.dev/release=true")
			}
		})
	}
}
