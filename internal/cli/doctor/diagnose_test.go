package doctor

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"rollcall.dev/rollcall/api/v1alpha1"
	"rollcall.dev/rollcall/internal/analysis/guarding"
	"rollcall.dev/rollcall/internal/kube/leader"
	"rollcall.dev/rollcall/internal/kube/probe"
	"rollcall.dev/rollcall/internal/kube/rights"
	"rollcall.dev/rollcall/internal/model/policy"
)

var (
	noon      = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	agent     = types.NamespacedName{Namespace: "ns", Name: "agent"}
	forbidden = apierrors.NewForbidden(apischema.GroupResource{Resource: "things"}, "", errors.New("no"))
)

// replaced is a cluster on which all is well in replace mode.
func replaced() *Facts {
	current := CRD{Name: "crd", Served: seen(true, nil), Definition: seen(&Definition{Established: true}, nil)}
	other := current
	other.Name, other.Definition.Value = "logs", &Definition{Established: true}
	f := &Facts{Now: noon, Version: "v1", PolicyCRD: current, ClusterPolicyCRD: other, DeletionLogCRD: other}
	f.Leases.Value = []Lease{{
		Namespace: "kube-system", Holder: "one", Renewed: noon, Expires: noon.Add(time.Second),
		Profile: leader.Profile{Mode: leader.Replace, Version: "v1", User: "robot"},
	}}
	f.DaemonSets.Value = []DaemonSet{{NamespacedName: agent, StockWrote: noon.Add(-2 * time.Hour), RollcallWrote: noon.Add(-time.Hour)}}
	return f
}

// The edits of replaced that the cases are made of.

func companion(f *Facts) {
	f.Leases.Value[0].Profile.Mode, f.Leases.Value[0].Profile.WebhookNamespace = leader.Companion, "kube-system"
	f.PodWebhook.Value, f.DaemonSetWebhook.Value = &Webhook{CAExpiry: noon.AddDate(1, 0, 0)}, &Webhook{CAExpiry: noon.AddDate(1, 0, 0)}
	f.Guard.Value, f.Reached.Value, f.EditDryRun = true, true, &EditDryRun{agent, seen(true, nil)}
	f.PodDryRuns = []PodDryRun{{agent, "a", seen(probe.Result{Revision: "a"}, nil)}}
	stockWrote(f)
}

func stockWrote(f *Facts) { f.DaemonSets.Value[0].StockWrote = noon.Add(-time.Second) }
func behind(f *Facts)     { f.DaemonSets.Value[0].Behind, f.DaemonSets.Value[0].Edited = true, noon }
func standingBy(f *Facts) { f.Leases.Value[0].Profile.StandingBy = true }
func noLease(f *Facts)    { f.Leases.Value = nil }
func released(f *Facts)   { f.Leases.Value[0].Holder = "" }

// stuck adds a DaemonSet whose status has not followed an edit.
func stuck(edited time.Time) func(*Facts) {
	return func(f *Facts) {
		name := types.NamespacedName{Namespace: "full", Name: "stuck"}
		f.DaemonSets.Value = append(f.DaemonSets.Value, DaemonSet{NamespacedName: name, Behind: true, Edited: edited})
	}
}

func expired(f *Facts) {
	f.Leases.Value[0].Renewed, f.Leases.Value[0].Expires = noon.Add(-time.Minute), noon
}

func flags(controllers ...string) func(*Facts) {
	return func(f *Facts) {
		f.ControllerManagers = append(f.ControllerManagers, ControllerManager{"manager", controllers})
	}
}

func deployed(ready int) func(*Facts) {
	return func(f *Facts) {
		f.Deployments.Value = []Deployment{{Replicas: 2, Ready: ready, LeaseNamespace: "kube-system", Profile: leader.Profile{Mode: leader.Replace, User: "account"}}}
	}
}

func policyIn(phase v1alpha1.Phase, reason v1alpha1.Reason, conditions ...string) func(*Facts) {
	return func(f *Facts) {
		p := &v1alpha1.DaemonSetPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: agent.Namespace, Name: agent.Name}}
		p.Status.Phase, p.Status.Reason = phase, "its own words"
		for _, kind := range append(conditions, v1alpha1.ConditionReady) {
			p.Status.Conditions = append(p.Status.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: string(reason)})
		}
		f.Policies.Value = append(f.Policies.Value, Policy{DaemonSetPolicy: p})
	}
}

func guard(f *Facts) { f.Guard.Value = true }

// standing adds a DaemonSet, whose name is its place in the list.
func standing(reason guarding.Reason, edits ...func(*Protected)) func(*Facts) {
	return func(f *Facts) {
		all := &f.Protection.Value.DaemonSets
		ds := Protected{
			NamespacedName: types.NamespacedName{Namespace: "ns", Name: strconv.Itoa(len(*all))}, WhyNotSelected: "why not",
			Standing: guarding.Standing{Guarded: reason == "GuardProved", Reason: reason, Message: "its own words"},
		}
		for _, edit := range edits {
			edit(&ds)
		}
		*all = append(*all, ds)
	}
}

func lagging(f *Facts) { f.Policies.Value[0].Lag = errors.New("no controller has seen it") }

func tried(result probe.Result, err error) func(*Facts) {
	return func(f *Facts) { f.PodDryRuns[0].Result = seen(result, err) }
}

func TestDiagnose(t *testing.T) {
	type edits = []func(*Facts)
	const (
		noRights = "Unchecked ControllerRights: no rights to check"
		isStuck  = "Problem Controller: full/stuck is stuck"
	)
	var (
		stable    = policyIn(v1alpha1.PhaseStable, v1alpha1.ReasonUpToDate)
		longStuck = stuck(noon.Add(-time.Minute))
		noCRD     = func(f *Facts) { f.PolicyCRD = CRD{Name: "crd"} }
		oldCRD    = func(f *Facts) { f.PolicyCRD.Definition.Value.Lacks = []string{".status.mode"} }
		deletePod = []rights.Right{{Resource: "pods", Verbs: []string{"delete"}}}
		uncovered = standing(guarding.NoPolicy)
		byService = func(f *Facts) { f.Deployments.Value[0].ThroughService = true }
		takes     = func(d time.Duration) func(*Facts) {
			return standing("GuardProved", func(p *Protected) { p.RolloutTime = d })
		}
		trusts = func(until time.Time) func(*Facts) { return func(f *Facts) { f.PodWebhook.Value.CAExpiry = until } }
	)
	// Want has each finding that is not OK: its result and check, and words of its message or fix.
	for name, c := range map[string]struct {
		edits  edits
		acting Acting
		want   []string
	}{
		"replace mode":                {edits{stable, deployed(2), flags("*", "-daemonset-controller")}, Replace, nil},
		"companion mode":              {edits{companion, stable}, Companion, nil},
		"stock alone":                 {edits{noLease, stockWrote}, Stock, []string{noRights}},
		"stock by its flags":          {edits{released, flags()}, Stock, []string{noRights}},
		"handed back":                 {edits{expired, released, stockWrote}, Stock, []string{noRights}},
		"stopped, and nothing since":  {edits{expired, released}, Unknown, []string{"Warning Controller: last to act, 1m0s ago", noRights}},
		"stopped, with stock off":     {edits{released, flags("-daemonset", "*")}, None, []string{"Problem Controller: flags turn", noRights}},
		"died":                        {edits{expired}, None, []string{"Problem Controller: stopped renewing", noRights}},
		"died beside stock":           {edits{expired, stockWrote}, Stock, []string{"Warning Controller: stopped renewing", noRights}},
		"nothing keeps statuses":      {edits{noLease, stockWrote, behind}, None, []string{"Problem Controller: ns/agent", noRights}},
		"an empty cluster":            {edits{noLease, func(f *Facts) { f.DaemonSets.Value = nil }}, Unknown, []string{"Unchecked Controller: stock", noRights}},
		"standing by":                 {edits{standingBy}, Both, []string{"Problem Controller: add -daemonset-controller to"}},
		"standing by for nobody":      {edits{standingBy, behind}, None, []string{"Problem Controller: restart it"}},
		"one manager has stock on":    {edits{flags("*", "-daemonset"), flags("*", "bootstrapsigner")}, Both, []string{"Problem Controller: flags of manager"}},
		"a list that leaves it out":   {edits{flags("deployment")}, Replace, nil},
		"a leader that falls behind":  {edits{behind}, Replace, []string{"Problem Controller: log"}},
		"a companion without stock":   {edits{companion, behind}, None, []string{"Problem Controller: needs the stock controller"}},
		"a companion after a replace": {edits{companion, func(f *Facts) { f.DaemonSets.Value[0].RollcallWrote = noon }}, Companion, []string{"Unchecked Controller: stock"}},
		"two installations":           {edits{func(f *Facts) { f.Leases.Value = slices.Repeat(f.Leases.Value, 2) }}, Replace, []string{"Problem Controller: 2 rollcall"}},
		"a replica is down":           {edits{deployed(1)}, Replace, []string{"Warning Controller: 1 of 2"}},
		"no replica starts, for lack of rights": {
			edits{noLease, stockWrote, deployed(0), func(f *Facts) { f.Missing.Value = deletePod }}, Stock,
			[]string{"Problem Controller: none leads", "Problem ControllerRights: account may not delete pods"},
		},

		"stuck, and stock wrote since":       {edits{noLease, stockWrote, longStuck}, Stock, []string{isStuck, noRights}},
		"stuck, and the flags say on":        {edits{noLease, flags("*"), stuck(noon)}, Stock, []string{isStuck, noRights}},
		"stuck beside a companion":           {edits{companion, longStuck}, Companion, []string{isStuck}},
		"stuck since before a takeover":      {edits{stuck(noon.Add(-3 * time.Hour))}, Replace, []string{isStuck}},
		"stuck, and a later edit is ignored": {edits{noLease, stockWrote, longStuck, behind}, None, []string{"Problem Controller: ns/agent", noRights}},
		"behind since stock's last write":    {edits{noLease, stockWrote, stuck(noon.Add(-time.Second))}, None, []string{"Problem Controller: nothing keeps", noRights}},
		"behind since nobody knows when":     {edits{noLease, stockWrote, stuck(time.Time{})}, None, []string{"Problem Controller: nothing keeps", noRights}},

		"a right was taken away":       {edits{func(f *Facts) { f.Missing.Value = deletePod }}, Replace, []string{"Problem ControllerRights: Helm 4, with --force-conflicts"}},
		"no CRD in replace mode":       {edits{noCRD}, Replace, []string{"Warning CRDs: helm show crds CHART | kubectl apply"}},
		"no CRD for a companion":       {edits{companion, noCRD}, Companion, []string{"Problem CRDs: not installed"}},
		"an old CRD":                   {edits{oldCRD}, Replace, []string{"Problem CRDs: .status.mode"}},
		"an old CRD and controller":    {edits{oldCRD, func(f *Facts) { f.Version = "v2" }}, Replace, []string{"Warning CRDs: older than rollcall v2"}},
		"a CRD is not established":     {edits{func(f *Facts) { f.PolicyCRD.Definition.Value.Established = false }}, Replace, []string{"Problem CRDs: established"}},
		"a CRD is being deleted":       {edits{func(f *Facts) { f.PolicyCRD.Definition.Value.Terminating = true }}, Replace, []string{"Problem CRDs: deleted"}},
		"a CRD is only served":         {edits{func(f *Facts) { f.PolicyCRD.Definition = Seen[*Definition]{Err: forbidden} }}, Replace, []string{"Unchecked CRDs: is served"}},
		"no right to record":           {edits{func(f *Facts) { f.MissingToRecord.Value = deletePod }}, Replace, []string{"Problem ControllerRights: not recorded"}},
		"no right to ConfigMaps":       {edits{func(f *Facts) { f.MissingToKeep.Value = rights.ConfigMaps() }}, Replace, []string{"Warning ControllerRights: not rolled back"}},
		"no right to review":           {edits{func(f *Facts) { f.Missing.Err = forbidden }}, Replace, []string{"Unchecked ControllerRights: has that right"}},
		"a user with few rights":       {edits{func(f *Facts) { f.UserRights.Value = []CommandRights{{"roll", deletePod}, {"why", nil}} }}, Replace, []string{"Warning UserRights: for roll"}},
		"a missing configuration":      {edits{companion, func(f *Facts) { f.PodWebhook.Value = nil }}, Companion, []string{"Problem Webhooks: Mutating"}},
		"no caBundle":                  {edits{companion, trusts(time.Time{})}, Companion, []string{"Problem Webhooks: caBundle"}},
		"an expired certificate":       {edits{companion, trusts(noon)}, Companion, []string{"Problem Webhooks: expired on 2026-01-01"}},
		"an overdue certificate":       {edits{companion, trusts(noon.AddDate(0, 0, 9))}, Companion, []string{"Warning Webhooks: expires on 2026-01-10"}},
		"an unreachable webhook":       {edits{companion, func(f *Facts) { f.Reached.Value = false }}, Companion, []string{"Problem Webhooks: firewall"}},
		"no right to dry runs":         {edits{companion, func(f *Facts) { f.Reached = seen(false, forbidden) }}, Companion, []string{"Unchecked Webhooks: reaches"}},
		"a pod slips past":             {edits{companion, tried(probe.Result{}, nil)}, Companion, []string{"Problem Webhooks: slips past"}},
		"a pod is left alone":          {edits{companion, tried(probe.Result{SkipReason: "not stored"}, nil)}, Companion, []string{"Problem Webhooks: not stored"}},
		"a guarded pod is screened":    {edits{companion, tried(probe.Result{SkipReason: policy.NodeHasPod}, nil)}, Companion, nil},
		"a pod is refused":             {edits{companion, tried(probe.Result{Err: forbidden}, nil)}, Companion, []string{"Warning Webhooks: is refused"}},
		"no pod can be tried":          {edits{companion, tried(probe.Result{}, forbidden)}, Companion, []string{"Unchecked Webhooks: ns/agent"}},
		"an edit slips past":           {edits{companion, func(f *Facts) { f.EditDryRun.Refused.Value = false }}, Companion, []string{"Problem Webhooks: removal.limit"}},
		"configurations left behind":   {edits{func(f *Facts) { f.PodWebhook.Value = &Webhook{} }}, Replace, []string{"Warning Webhooks: serves no webhooks"}},
		"a companion without webhooks": {edits{stockWrote, guard, func(f *Facts) { f.Leases.Value[0].Profile.Mode = leader.Companion }}, Companion, []string{"Warning Webhooks: roll back"}},

		"no guard":                  {edits{companion, func(f *Facts) { f.Guard.Value = false }}, Companion, []string{"Warning Guard: guard.enabled=true"}},
		"the guard fails":           {edits{companion, standing("StockUserDiffers")}, Companion, []string{"Problem Guard: ns/0: its own words"}},
		"it fails under OnDelete":   {edits{companion, standing("GuardMissing", func(p *Protected) { p.OnDelete = true })}, Companion, []string{"Warning Guard: still paced"}},
		"pods are being marked":     {edits{companion, standing("PodsUnmarked", func(p *Protected) { p.Since = noon })}, Companion, []string{"Warning Guard: again"}},
		"pods stay unmarked":        {edits{companion, standing("PodsUnmarked")}, Companion, []string{"Problem Guard: PodsUnmarked"}},
		"unguarded on purpose":      {edits{companion, standing(guarding.OptedOut), standing(guarding.OnDelete), standing(guarding.NoPods)}, Companion, nil},
		"many with no policy":       {edits{uncovered, uncovered, uncovered, uncovered, uncovered}, Replace, []string{"Warning Guard: ns/3, ns/4: no policy applies: why not"}},
		"an invalid selector":       {edits{func(f *Facts) { f.Protection.Value.InvalidSelectors = []error{errors.New("bad")} }}, Replace, []string{"Problem Guard: selects nothing"}},
		"a guard left behind":       {edits{guard, noLease, stockWrote, standing("GuardProved", func(p *Protected) { p.Marked = true })}, Stock, []string{noRights, "Problem Guard: pods of ns/0"}},
		"an idle guard left behind": {edits{guard, noLease, stockWrote}, Stock, []string{noRights, "Warning Guard: no pod is marked"}},
		"through a Service":         {edits{deployed(2), byService, standing("GuardProved")}, Replace, []string{"Warning Guard: apiServer.host"}},
		"a Service, and no policy":  {edits{deployed(2), byService}, Replace, nil},
		"longer than Helm waits":    {edits{takes(5 * time.Minute), takes(6 * time.Minute)}, Replace, []string{"Warning Policies: rollout of ns/1"}},
		"held back":                 {edits{standing(guarding.OptedOut, func(p *Protected) { p.HeldBack = policy.FailedTemplate })}, Replace, []string{"Problem Policies: ns/0 is held back"}},

		"a policy without a leader":  {edits{stable, released, flags()}, Stock, []string{noRights, "Problem Policies: nothing follows ns/agent"}},
		"a policy without any Lease": {edits{stable, noLease, stockWrote}, Stock, []string{noRights, "Warning Policies: --leader-elect=false"}},
		"a policy never seen":        {edits{stable, lagging, noLease, stockWrote}, Stock, []string{noRights, "Problem Policies: nothing follows"}},
		"a policy that lags":         {edits{stable, lagging}, Replace, []string{"Problem Policies: no controller has seen it"}},
		"a misnamed policy":          {edits{policyIn(v1alpha1.PhaseWaiting, v1alpha1.ReasonNoDaemonSet)}, Replace, []string{"Problem Policies: name the policy"}},
		"an invalid policy":          {edits{policyIn(v1alpha1.PhaseWaiting, v1alpha1.ReasonInvalidPolicy)}, Replace, []string{"Problem Policies: its own words"}},
		"a halted rollout":           {edits{policyIn(v1alpha1.PhaseHalted, v1alpha1.ReasonAborted, v1alpha1.ConditionStalled)}, Replace, []string{"Problem Policies: is Halted"}},
		"held removals":              {edits{policyIn(v1alpha1.PhaseWaiting, v1alpha1.ReasonRemovalsHeld)}, Replace, []string{"Warning Policies: rollcall status -n ns ds/agent"}},
		"an awaited approval":        {edits{policyIn(v1alpha1.PhaseWaiting, v1alpha1.ReasonAwaitingApproval)}, Replace, nil},
		"a limited policy":           {edits{policyIn(v1alpha1.PhaseStable, v1alpha1.ReasonUpToDate, v1alpha1.ConditionLimited)}, Replace, []string{"Warning Policies: in part"}},
	} {
		t.Run(name, func(t *testing.T) {
			facts := replaced()
			for _, edit := range c.edits {
				edit(facts)
			}
			report := Diagnose(facts)
			got := slices.DeleteFunc(slices.Clone(report.Findings), func(f Finding) bool { return f.Result == OK })
			matches := slices.EqualFunc(got, c.want, func(f Finding, want string) bool {
				words, ok := strings.CutPrefix(want, string(f.Result)+" "+string(f.Check)+": ")
				return ok && strings.Contains(f.Message+" "+f.Fix, words) && (f.Fix != "" || f.Result == Unchecked)
			})
			if report.Acting != c.acting || !matches || report.LeaseUnreadable {
				t.Errorf("got %s with %+v\nwant %s with %q", report.Acting, got, c.acting, c.want)
			}
		})
	}
}

func TestWhatCannotBeSeenDoesNotPass(t *testing.T) {
	hidden := CRD{Served: Seen[bool]{Err: forbidden}, Definition: Seen[*Definition]{Err: forbidden}}
	facts := &Facts{PolicyCRD: hidden, ClusterPolicyCRD: hidden, DeletionLogCRD: hidden}
	for _, err := range []*error{
		&facts.Leases.Err, &facts.Deployments.Err, &facts.DaemonSets.Err, &facts.Policies.Err, &facts.UserRights.Err, &facts.PodWebhook.Err, &facts.DaemonSetWebhook.Err,
		&facts.Guard.Err, &facts.Protection.Err,
	} {
		*err = forbidden
	}
	report := Diagnose(facts)
	if n := report.Count(Unchecked); n != 12 || n != len(report.Findings) || report.Acting != Unknown || !report.LeaseUnreadable {
		t.Errorf("got %+v", report)
	}
}

func TestWaitingGoesOnUntilThePodsAreMarked(t *testing.T) {
	for reason, want := range map[guarding.Reason]bool{"PodsUnmarked": true, "GuardProved": false, guarding.NoPolicy: false} {
		facts := replaced()
		companion(facts)
		standing(reason, func(p *Protected) { p.Since = noon })(facts)
		if report := Diagnose(facts); report.MayBeStarting() != want {
			t.Errorf("%s: want %t for %+v", reason, want, report.Findings)
		}
	}
}
