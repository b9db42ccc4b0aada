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

// evidence is what the cluster shows of the stock controller, which holds no Lease of its own.
type evidence struct {
	// behind names the DaemonSets whose status nobody keeps up, and stuck those that lag though the stock controller ran.
	behind, stuck             []string
	stockWrote, rollcallWrote time.Time
	// on names the managers whose flags leave it on. Off is set if there are managers, and it is on in none.
	on  []string
	off bool
}

func (d *diagnosis) evidence() (e evidence) {
	for _, ds := range d.DaemonSets.Value {
		e.stockWrote, e.rollcallWrote = later(e.stockWrote, ds.StockWrote), later(e.rollcallWrote, ds.RollcallWrote)
	}
	for _, manager := range d.Managers {
		if manager.runsStock() {
			e.on = append(e.on, manager.Name)
		}
	}
	e.off = len(d.Managers) > 0 && len(e.on) == 0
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

// runsStock reads --controllers as kube-controller-manager does: the first mention decides, and else the star.
func (m Manager) runsStock() bool {
	for _, value := range m.Controllers {
		if name, off := strings.CutPrefix(value, "-"); name == "daemonset-controller" || name == "daemonset" {
			return !off
		}
	}
	return len(m.Controllers) == 0 || slices.Contains(m.Controllers, "*")
}

// absent says what shows that the stock controller is off; empty if nothing does.
func (e *evidence) absent() string {
	switch {
	case len(e.behind) > 0:
		return "nothing keeps up the status of DaemonSet " + some(e.behind)
	case e.off:
		return "kube-controller-manager's flags turn the stock controller off"
	default:
		return ""
	}
}

func (d *diagnosis) ago(at time.Time) string {
	return max(d.Now.Sub(at), 0).Round(time.Second).String() + " ago"
}

// present says what shows that the stock controller is on; empty if nothing does.
func (d *diagnosis) present(e *evidence, since time.Time) string {
	switch {
	case len(e.on) > 0:
		return "the flags of " + some(e.on) + " leave it on"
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
	e, leaders := d.evidence(), d.leaders()
	switch {
	case len(leaders) == 0:
		d.Acting = d.withoutLeader(&e)
	case leaders[0].Profile == nil:
		d.Acting = Unknown
		d.find(Warning, "upgrade the controller", "%s holds the Lease in %s, and does not tell its mode", leaders[0].Holder, leaders[0].Namespace)
	case leaders[0].Profile.Mode == leader.Replace:
		d.Acting = d.replacing(&leaders[0], &e)
	default:
		d.Acting = d.accompanying(&leaders[0], &e)
	}
	if len(e.stuck) > 0 && d.Acting != None {
		d.find(Problem, "read the log of the controller that is acting; a quota or a webhook may refuse the new ControllerRevision",
			"DaemonSet %s is stuck: its status does not follow its last edit", some(e.stuck))
	}
	if len(leaders) > 1 {
		var namespaces []string
		for _, lease := range leaders {
			namespaces = append(namespaces, lease.Namespace)
		}
		d.find(Problem, "remove all but one installation, or give all the same --leader-elect-resource-namespace",
			"%d rollcall controllers lead at once, with Leases in %s", len(leaders), some(namespaces))
	}
	d.deployments(len(leaders) > 0)
}

func describe(lease *Lease) string {
	return fmt.Sprintf("rollcall %s leads in %s mode (%s, Lease in %s)", lease.Profile.Version, lease.Profile.Mode, lease.Holder, lease.Namespace)
}

func (d *diagnosis) replacing(lease *Lease, e *evidence) Acting {
	switch {
	case lease.Profile.StandingBy && e.absent() != "":
		d.find(Problem, "it starts again once a status has been left behind for 30 s; to hurry it, restart it",
			"%s, and still stands by for the stock controller, though %s", describe(lease), e.absent())
		return None
	case lease.Profile.StandingBy:
		d.find(Problem, turnStockOff+" and restart rollcall, or run rollcall with --mode=companion",
			"%s, but has stopped writing because the stock controller is on; no policy is followed", describe(lease))
		return Both
	case len(e.on) > 0:
		d.find(Problem, turnStockOff+", or run rollcall with --mode=companion",
			"%s, but the flags of %s leave the stock controller on", describe(lease), some(e.on))
		return Both
	case len(e.behind) > 0:
		d.find(Problem, "read the controller's log; just after a start, it may still be listing the cluster", "%s, but %s", describe(lease), e.absent())
	default:
		d.ok("%s", describe(lease))
	}
	return Replace
}

func (d *diagnosis) accompanying(lease *Lease, e *evidence) Acting {
	d.ok("%s", describe(lease))
	switch present := d.present(e, time.Time{}); {
	case e.absent() != "":
		d.find(Problem, turnStockOn+", or run rollcall with --mode=replace", "companion mode needs the stock controller to create pods, but %s", e.absent())
		return None
	case present != "":
		d.ok("the stock controller creates the pods: %s", present)
	default:
		d.find(Unchecked, "create or edit a DaemonSet, and run this again", "whether the stock controller is on: it has had nothing to write")
	}
	return Companion
}

func (d *diagnosis) withoutLeader(e *evidence) Acting {
	const fix = "start rollcall with --mode=replace, or " + turnStockOn
	var last Lease
	for _, lease := range d.Leases.Value {
		if lease.Profile != nil && lease.Renewed.After(last.Renewed) {
			last = lease
		}
	}
	var replacedUntil time.Time
	if last.Profile != nil && last.Profile.Mode == leader.Replace && !last.Profile.StandingBy {
		replacedUntil = last.Renewed
	}
	switch present := d.present(e, replacedUntil); {
	case d.Leases.Err != nil && len(e.behind) == 0:
		return Unknown
	case e.absent() != "":
		d.find(Problem, fix, "no controller is acting, so new nodes get no daemons: %s", e.absent())
		return None
	case present != "":
		d.ok("the stock controller is acting: %s", present)
		if last.Holder != "" {
			d.find(Warning, "start it again, or delete the Lease if it is gone for good", "rollcall stopped renewing its Lease in %s %s", last.Namespace, d.ago(last.Renewed))
		}
		return Stock
	case !replacedUntil.IsZero() && last.Holder != "":
		d.find(Problem, fix, "no controller is acting: rollcall stopped renewing its Lease in %s %s, and the stock controller has written nothing since",
			last.Namespace, d.ago(last.Renewed))
		return None
	case !replacedUntil.IsZero() || !e.rollcallWrote.IsZero():
		d.find(Warning, "unless rollcall runs with --leader-elect=false, see that the stock controller is on: it shows at the next change to a DaemonSet",
			"rollcall was the last to act, %s, and holds no Lease now", d.ago(later(replacedUntil, e.rollcallWrote)))
	case d.DaemonSets.Err == nil:
		d.find(Unchecked, "create or edit a DaemonSet, and run this again", "whether the stock controller is on: no rollcall leads, and no status shows who wrote it")
	}
	return Unknown
}

func (d *diagnosis) deployments(led bool) {
	if d.Deployments.Err != nil {
		d.unchecked("the controller's Deployment", d.Deployments.Err)
	}
	for _, deployment := range d.Deployments.Value {
		look := fmt.Sprintf("see `kubectl describe` and `kubectl logs` with `-n %s deploy/%s`", deployment.Namespace, deployment.Name)
		state := fmt.Sprintf("Deployment %s has %d of %d replicas ready", deployment.NamespacedName, deployment.Ready, deployment.Replicas)
		switch {
		case deployment.Replicas == 0:
			d.find(Warning, "scale it up, unless it is meant to be off", "Deployment %s is scaled to 0", deployment.NamespacedName)
		case !led && d.Leases.Err == nil && deployment.LeaseNamespace != "":
			d.find(Problem, look, "%s, and none leads", state)
		case deployment.Ready < deployment.Replicas:
			d.find(Warning, look, "%s", state)
		default:
			d.ok("%s", state)
		}
	}
}
