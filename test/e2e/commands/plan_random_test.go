package commands_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	pt "rollcall.dev/rollcall/internal/analysis/preview/previewtest"
	"rollcall.dev/rollcall/test/harness"
)

// randomAspects are the parts of a manifest that change at random, each with its choices.
func randomAspects() [][]pt.Edit {
	none := func(*appsv1.DaemonSet) {}
	selects := func(key, value string) pt.Edit {
		return func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeSelector[key] = value }
	}
	requires := func(operator corev1.NodeSelectorOperator, zones ...string) pt.Edit {
		return func(ds *appsv1.DaemonSet) {
			term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: operator, Values: zones}}}
			ds.Spec.Template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
			}}
		}
	}
	tolerates := func(key string) pt.Edit {
		return func(ds *appsv1.DaemonSet) {
			ds.Spec.Template.Spec.Tolerations = append(ds.Spec.Template.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
		}
	}
	return [][]pt.Edit{
		{none, pt.V2, pt.CPU("0.1")},
		{none, none, selects("pool", "0"), selects("pool", "1")},
		{none, requires(corev1.NodeSelectorOpIn, "zone-a", "zone-b"), requires(corev1.NodeSelectorOpNotIn, "zone-a")},
		{none, tolerates("gpu")},
		{none, tolerates("quarantine")},
		{pt.Budget("2", "0"), pt.Budget("50%", "0"), pt.Budget("0", "50%"), pt.OnDelete},
	}
}

func addMixedNodes(sc *harness.Scope) {
	for i := range 9 {
		sc.AddNode(func(node *corev1.Node) {
			node.Labels["pool"] = fmt.Sprint(i % 2)
			switch i {
			case 0, 1:
				node.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
			case 3, 4:
				node.Spec.Taints = []corev1.Taint{{Key: "quarantine", Effect: corev1.TaintEffectNoExecute}}
			case 5:
				node.Spec.Unschedulable = true
			}
		})
	}
}

// settledPods returns the agent's pod on each node, once the controller says that it has nothing left to do.
func settledPods(sc *harness.Scope) (map[string]types.UID, error) {
	ds, pods := sc.GetDaemonSet("agent"), sc.Pods("agent")
	status, byNode := ds.Status, map[string]types.UID{}
	for _, pod := range pods {
		if harness.PodReady(&pod) && pod.DeletionTimestamp == nil {
			byNode[pod.Spec.NodeName] = pod.UID
		}
	}
	updated := ds.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType || status.UpdatedNumberScheduled == status.DesiredNumberScheduled
	if status.ObservedGeneration != ds.Generation || status.NumberAvailable != status.DesiredNumberScheduled || !updated ||
		len(byNode) != len(pods) || len(pods) != int(status.CurrentNumberScheduled+status.NumberMisscheduled) {
		return nil, fmt.Errorf("status %+v, pods:\n%s", status, harness.DescribePods(pods))
	}
	return byNode, nil
}

type podChanges struct{ Create, Replace, Remove []string }

func changesBetween(before, after map[string]types.UID) (c podChanges) {
	for node, uid := range after {
		if before[node] == "" {
			c.Create = append(c.Create, node)
		} else if before[node] != uid {
			c.Replace = append(c.Replace, node)
		}
	}
	c.Remove = slices.DeleteFunc(slices.Collect(maps.Keys(before)), func(node string) bool { return after[node] != "" })
	return c
}

func TestPlanNamesExactlyThePodsThatThenComeAndGo(t *testing.T) {
	t.Parallel()
	const steps = 10
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random, sc, aspects := rand.New(rand.NewPCG(seed, 1)), sandbox.Scope(t, 0), randomAspects()
			addMixedNodes(sc)
			edits := make([]pt.Edit, len(aspects))
			var file string
			var pods map[string]types.UID
			var all podChanges
			for step := range steps {
				for i, choices := range aspects {
					if step == 0 || random.IntN(2) == 0 {
						edits[i] = choices[random.IntN(len(choices))]
					}
				}
				file = agentFile(t, sc, edits...)
				r := planBothWays(t, sc, file)
				planned := podChanges{r.Create, r.Replace, r.Remove}
				t.Logf("step %d: %v plans %+v", step, r.Changes, planned)
				sc.Kubectl("apply", "-f", file)
				harness.Eventually(t, fmt.Sprint("the planned changes of step ", step), func() error {
					now, err := settledPods(sc)
					if err != nil {
						return err
					}
					unordered := cmpopts.SortSlices(func(a, b string) bool { return a < b })
					if diff := cmp.Diff(planned, changesBetween(pods, now), unordered, cmpopts.EquateEmpty()); diff != "" {
						return fmt.Errorf("(-planned +happened):\n%s", diff)
					}
					pods = now
					return nil
				})
				all = podChanges{append(all.Create, r.Create...), append(all.Replace, r.Replace...), append(all.Remove, r.Remove...)}
			}
			wantNothingPlanned(t, planBothWays(t, sc, file))
			if last, err := settledPods(sc); err != nil || !maps.Equal(last, pods) {
				t.Errorf("pods changed after the last step: %v became %v (%v)", pods, last, err)
			}
			if len(all.Create) == 0 || len(all.Replace) == 0 || len(all.Remove) == 0 {
				t.Errorf("the seed misses a kind of change: %+v", all)
			}
		})
	}
}
