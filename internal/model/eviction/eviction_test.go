package eviction_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/internal/model/eviction"
)

func TestAWaitNamesBudgetsAndNoPodOfAnotherNamespace(t *testing.T) {
	pods := []eviction.Pod{{Namespace: "shop", Name: "web-1", UID: "1"}, {Namespace: "shop", Name: "db-0", UID: "2"}}
	const denied = `admission webhook "keep" denied the request: db-0 is the primary`
	for _, c := range []struct {
		refusals        map[types.UID]string
		namespace, want string
	}{
		{nil, "gpu", "2 pods to end"},
		{map[types.UID]string{"1": eviction.BudgetRefusal("shop", "web"), "2": denied}, "gpu", "disruption budget shop/web to allow an eviction"},
		{map[types.UID]string{"1": eviction.BudgetRefusal("shop", "web"), "2": eviction.BudgetRefusal("shop", "db")}, "gpu", "disruption budgets shop/db, shop/web to allow an eviction"},
		{map[types.UID]string{"2": denied}, "gpu", `the eviction of a pod in namespace shop to be allowed: admission webhook "keep" denied the request: ... is the primary`},
		{map[types.UID]string{"2": denied}, "shop", "the eviction of pod db-0 to be allowed: " + denied},
	} {
		if got := eviction.Wait(pods, c.refusals, c.namespace).Message; got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
