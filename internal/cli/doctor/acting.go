package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"rollcall.dev/rollcall/internal/kube/leader"
)

const (
	turnStockOff = "add -daemonset-controller to what every kube-controller-manager's --controllers lists (as in --controllers=*,-daemonset-controller)"
	turnStockOn  = "take -daemonset-controller out of kube-controller-manager's --controllers"
)

// stockEvidence is what the cluster shows of the stock controller, which holds no Lease of its own.
type stockEvidence struct {
	// behind names the DaemonSets whose status no controller updates, and stuck those whose status lags although
	// the stock controller runs.
	behind, stuck             []string
	stockWrote, rollcallWrote time.Time
	// on names the kube-controller-manager pods whose flags leave the stock controller on. off is set if some such
	// pods were seen, and all turn it off.
	on  []string
	off bool
}

func (d *diagnosis) stockEvidence() (e stockEvidence) {
	for _, ds := range d.DaemonSets.Value {
		e.stockWrote, e.rollcallWrote = later(e.stockWrote, ds.StockWrote), later(e.rollcallWrote, ds.RollcallWrote)
	}
	for _, manager := range d.ControllerManagers {
		if manager.runsStock() {
			e.on = append(e.on, manager.Name)
		}
	}
	e.off = len(d.ControllerManagers) > 0 && len(e.on) == 0
	for _, ds := range d.DaemonSets.Value {
		switch {
		case !ds.Behind:
		case len(e.on) > 0 || (!ds.Edited.IsZero() && e.stockWrote.After(ds.Edited)):
			e.stuck = append(e.stuck, ds.String())
		default:
			e.behind = append(e.behind, ds.String())
		}
	}
	return e
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// runsStock reads --controllers as kube-controller-manager does: the first mention decides, or else "*" does.
func (m ControllerManager) runsStock() bool {
	for _, value := range m.Controllers {
		if name, off := strings.CutPrefix(value, "-"); name == "daemonset-controller" || name == "daemonset" {
			return !off
		}
	}
	return len(m.Controllers) == 0 || slices.Contains(m.Controllers, "*")
}

// whyStockOff returns the evidence that the stock controller is off; empty if there is none.
func (e *stockEvidence) whyStockOff() string {
	switch {
	case len(e.behind) > 0:
		return "nothing keeps up the status of DaemonSet " + firstFew(e.behind)
	case e.off:
		return "kube-controller-manager's flags turn the stock controller off"
	default:
		return ""
	}
}

func (d *diagnosis) ago(at time.Time) string {
	return max(d.Now.Sub(at), 0).Round(time.Second).String() + " ago"
}

// whyStockOn returns the evidence that the stock controller is on; empty if there is none.
func (d *diagnosis) whyStockOn(e *stockEvidence, since time.Time) string {
	switch {
	case len(e.on) > 0:
		return "the flags of " + firstFew(e.on) + " leave it on"
	// The times of writes are whole seconds.
	case e.stockWrote.After(e.rollcallWrote) && !e.stockWrote.Before(since.Truncate(time.Second)):
		return "it wrote the latest DaemonSet status, " + d.ago(e.stockWrote)
	default:
		return ""
	}
}

func (d *diagnosis) controller() {
	if d.Leases.Err != nil {
		d.unchecked("whether a rollcall controller leads", d.Leases.Err)
	}
	if d.DaemonSets.Err != nil {
		d.unchecked("whether DaemonSets' statuses are kept up", d.DaemonSets.Err)
	}
	e, leaders := d.stockEvidence(), d.leaders()
	switch {
	case len(leaders) == 0:
		d.Acting = d.withoutLeader(&e)
	case leaders[0].Profile.Mode == leader.Replace:
		d.Acting = d.replaceLeader(&leaders[0], &e)
	default:
		d.Acting = d.companionLeader(&leaders[0], &e)
	}
	if len(e.stuck) > 0 && d.Acting != None {
		d.addFinding(Problem, "read the log of the controller that is acting; a quota or a webhook may refuse the new ControllerRevision",
			"DaemonSet %s is stuck: its status does not follow its last edit", firstFew(e.stuck))
	}
	if len(leaders) > 1 {
		var namespaces []string
		for _, lease := range leaders {
			namespaces = append(namespaces, lease.Namespace)
		}
		d.addFinding(Problem, "remove all but one installation, or give all the same --leader-elect-resource-namespace",
			"%d rollcall controllers lead at once, with Leases in %s", len(leaders), firstFew(namespaces))
	}
	d.deployments(len(leaders) > 0)
}

func describeLeader(lease *Lease) string {
	return fmt.Sprintf("rollcall %s leads in %s mode (%s, Lease in %s)", lease.Profile.Version, lease.Profile.Mode, lease.Holder, lease.Namespace)
}

func (d *diagnosis) replaceLeader(lease *Lease, e *stockEvidence) Acting {
	switch {
	case lease.Profile.StandingBy && e.whyStockOff() != "":
		d.addFinding(Problem, "it starts again once a status has been left behind for 30 s; to hurry it, restart it",
			"%s, and still stands by for the stock controller, though %s", describeLeader(lease), e.whyStockOff())
		return None
	case lease.Profile.StandingBy:
		d.addFinding(Problem, turnStockOff+" and restart rollcall, or run rollcall with --mode=companion",
			"%s, but has stopped writing because the stock controller is on; no policy is followed", describeLeader(lease))
		return Both
	case len(e.on) > 0:
		d.addFinding(Problem, turnStockOff+", or run rollcall with --mode=companion",
			"%s, but the flags of %s leave the stock controller on", describeLeader(lease), firstFew(e.on))
		return Both
	case len(e.behind) > 0:
		d.addFinding(Problem, "read the controller's log; just after a start, it may still be listing the cluster", "%s, but %s", describeLeader(lease), e.whyStockOff())
	default:
		d.ok("%s", describeLeader(lease))
	}
	return Replace
}

func (d *diagnosis) companionLeader(lease *Lease, e *stockEvidence) Acting {
	d.ok("%s", describeLeader(lease))
	switch whyOn := d.whyStockOn(e, time.Time{}); {
	case e.whyStockOff() != "":
		d.addFinding(Problem, turnStockOn+", or run rollcall with --mode=replace", "companion mode needs the stock controller to create pods, but %s", e.whyStockOff())
		return None
	case whyOn != "":
		d.ok("the stock controller creates the pods: %s", whyOn)
	default:
		d.addFinding(Unchecked, "create or edit a DaemonSet, and run this again", "whether the stock controller is on: it has had nothing to write")
	}
	return Companion
}

func (d *diagnosis) withoutLeader(e *stockEvidence) Acting {
	const fix = "start rollcall with --mode=replace, or " + turnStockOn
	var last Lease
	for _, lease := range d.Leases.Value {
		if lease.Renewed.After(last.Renewed) {
			last = lease
		}
	}
	var replacedUntil time.Time
	if last.Profile.Mode == leader.Replace && !last.Profile.StandingBy {
		replacedUntil = last.Renewed
	}
	switch whyOn := d.whyStockOn(e, replacedUntil); {
	case d.Leases.Err != nil && len(e.behind) == 0:
		return Unknown
	case e.whyStockOff() != "":
		d.addFinding(Problem, fix, "no controller is acting, so new nodes get no daemons: %s", e.whyStockOff())
		return None
	case whyOn != "":
		d.ok("the stock controller is acting: %s", whyOn)
		if last.Holder != "" {
			d.addFinding(Warning, "start it again, or delete the Lease if it is gone for good", "rollcall stopped renewing its Lease in %s %s", last.Namespace, d.ago(last.Renewed))
		}
		return Stock
	case !replacedUntil.IsZero() && last.Holder != "":
		d.addFinding(Problem, fix, "no controller is acting: rollcall stopped renewing its Lease in %s %s, and the stock controller has written nothing since",
			last.Namespace, d.ago(last.Renewed))
		return None
	case !replacedUntil.IsZero() || !e.rollcallWrote.IsZero():
		d.addFinding(Warning, "unless rollcall runs with --leader-elect=false, see that the stock controller is on: it shows at the next change to a DaemonSet",
			"rollcall was the last to act, %s, and holds no Lease now", d.ago(later(replacedUntil, e.rollcallWrote)))
	case d.DaemonSets.Err == nil:
		d.addFinding(Unchecked, "create or edit a DaemonSet, and run this again", "whether the stock controller is on: no rollcall leads, and no status shows who wrote it")
	}
	return Unknown
}

func (d *diagnosis) deployments(hasLeader bool) {
	if d.Deployments.Err != nil {
		d.unchecked("the controller's Deployment", d.Deployments.Err)
	}
	for _, deployment := range d.Deployments.Value {
		fix := fmt.Sprintf("see `kubectl describe -n %[1]s deploy/%[2]s` and `kubectl logs -n %[1]s deploy/%[2]s`", deployment.Namespace, deployment.Name)
		state := fmt.Sprintf("Deployment %s has %d of %d replicas ready", deployment.NamespacedName, deployment.Ready, deployment.Replicas)
		switch {
		case deployment.Replicas == 0:
			d.addFinding(Warning, fmt.Sprintf("unless it is meant to be off, run `kubectl scale -n %s deploy/%s --replicas=2`", deployment.Namespace, deployment.Name),
				"Deployment %s is scaled to 0", deployment.NamespacedName)
		case !hasLeader && d.Leases.Err == nil && deployment.LeaseNamespace != "":
			d.addFinding(Problem, fix, "%s, and none leads", state)
		case deployment.Ready < deployment.Replicas:
			d.addFinding(Warning, fix, "%s", state)
		default:
			d.ok("%s", state)
		}
	}
}
