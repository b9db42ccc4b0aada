package rollout_test

import (
	"reflect"
	"runtime"
	"strings"
	"testing"

	"rollcall.dev/rollcall/test/harness"
)

// scenario is a story about one DaemonSet. It is named after its function.
type scenario struct {
	run   func(*rig)
	nodes int
	// alsoUnguarded marks the few that are run a third time, on OnDelete with no guard.
	alsoUnguarded bool
	// alone gives the scenario a controller to itself, and runs nothing else meanwhile.
	alone bool
}

// The slowest come first, so that they overlap with the rest.
var scenarios = []scenario{
	{run: labelThatFlapsWithinTheGraceLosesNoPod, nodes: 3},
	{run: brokenReleaseReachesOneNodeOf120, nodes: 120, alone: true},
	{run: killedControllerCarriesOn, nodes: 6, alone: true},

	{run: waitsForItsPairedDeployment, nodes: 2},
	{run: cycleOfWaitsIsReported, nodes: 2},
	{run: quotaHoldsOnlyWhatWouldNotFit, nodes: 2},
	{run: secondQuotaKeepsTheOldPods, nodes: 2},
	{run: refusedDryRunKeepsTheOldPods, nodes: 2},
	{run: waitsForDrain, nodes: 3},
	{run: minIntervalSpacesReplacements, nodes: 3},
	{run: closedWindowStopsReplacementsButNotCoverage, nodes: 2},

	{run: canaryThenZoneByZone, nodes: 9, alsoUnguarded: true},
	{run: onDeleteGoesNodeByNodeWithApproval, nodes: 3},
	{run: emptyWaveWaitsUntilItIsSkipped, nodes: 2},
	{run: soakHoldsUntilFullPromotion, nodes: 3},
	{run: pauseStopsReplacementsButNotCoverage, nodes: 3, alsoUnguarded: true},
	{run: newTemplateStartsAgainAtTheFirstWave, nodes: 4},
	{run: surgeLosesNoCoverage, nodes: 4},
	{run: deletingThePolicyHandsTheDaemonSetBack, nodes: 3, alsoUnguarded: true},

	{run: failureHaltsUntilUndo, nodes: 3, alsoUnguarded: true},
	{run: lateCrashDuringTheSoakRollsBack, nodes: 3, alsoUnguarded: true},
	{run: missingImageFailsAtTheDeadline, nodes: 3},
	{run: mistypedImageCostsNoPod, nodes: 3, alsoUnguarded: true},
	{run: prePullPodIsAdmittedAndNeverLeftBehind, nodes: 3},
	{run: abortReturnsToStable, nodes: 3},
	{run: retryStartsAgain, nodes: 3},
	{run: rollsBackWithNoHistory, nodes: 3},
	{run: rollbackUnderSurgeKeepsTheStablePod, nodes: 3},

	{run: deadNodeDoesNotBlockAndCatchesUp, nodes: 5},
	{run: releaseThatTakesANodeDownStops, nodes: 5},
	{run: nodeThatDiesAfterItsUpdateStopsTheRest, nodes: 5},
	{run: tooManyNodesDownSparesReadyPods, nodes: 5},
	{run: unreadyOldPodsStillGoOneAtATime, nodes: 5},

	{run: eligibilityIsKubernetesOwnByDefault, nodes: 4},
	{run: holdKeepsPodsAndCreatesNone, nodes: 4},
	{run: removeTakesPodsOffCordonedAndTaintedNodes, nodes: 4},
	{run: narrowedSelectorWaitsForApproval, nodes: 10},
	{run: selectorTypoLosesNoPod, nodes: 10},
	{run: selectorTypoInAPacedRolloutLosesNoPod, nodes: 10},

	{run: unknownTimeZoneHoldsTheRollout, nodes: 2},
	{run: gateWithoutPrometheusHoldsTheRollout, nodes: 2},
	{run: policyWaitsForItsDaemonSet, nodes: 2},
}

func (s scenario) name() string {
	name := runtime.FuncForPC(reflect.ValueOf(s.run).Pointer()).Name()
	return name[strings.LastIndexByte(name, '.')+1:]
}

func TestReplaceMode(t *testing.T) { runScenarios(t, replace, scenarios) }

func TestCompanionMode(t *testing.T) { runScenarios(t, companion, scenarios) }

func TestCompanionModeWithoutTheGuard(t *testing.T) { runScenarios(t, unguarded, scenarios) }

func runScenarios(t *testing.T, m mode, scenarios []scenario) {
	needCRD(t)
	if m == companion {
		sandbox.InstallGuard(t)
		t.Cleanup(func() { sandbox.RemoveGuard(t) })
	}
	if m.besideStock {
		// Eight scenarios at once share its rate limit.
		sandbox.Stock(t, harness.FastStock)
		// The API server calls a standby, so the webhooks outlive each scenario's leader, as with two replicas.
		sandbox.Webhooks(t).Register().Standby()
	}
	for _, s := range scenarios {
		if m.unguarded && !s.alsoUnguarded {
			continue
		}
		t.Run(s.name(), func(t *testing.T) {
			if !s.alone {
				t.Parallel()
			}
			r := newRig(t, sandbox, m, s.nodes)
			if s.alone {
				r.controller = m.startController(t, sandbox)
			}
			s.run(r)
		})
	}
	// Parallel subtests start only once this function returns, by when the others have ended.
	m.startController(t, sandbox)
}
