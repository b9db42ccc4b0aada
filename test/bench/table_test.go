package bench

import (
	"fmt"
	"io"
	"strconv"
	"strings"
)

// measure is a row of the results. Less is better in each.
type measure struct{ name, unit string }

// whole is the unit of a count.
const whole = "whole"

var (
	podCPU       = measure{"CPU for each replaced pod, maxUnavailable 1", "ms"}
	podWall      = measure{"Wall time for each replaced pod, maxUnavailable 1", "ms"}
	podWrites    = measure{"API writes for each replaced pod, maxUnavailable 1", ""}
	restCPU      = measure{"CPU for a rollout at 10%", "s"}
	restWall     = measure{"Wall time for a rollout at 10%", "s"}
	restWrites   = measure{"API writes for each replaced pod, at 10%", ""}
	podStockCPU  = measure{"CPU of the stock controller beside it for each replaced pod, maxUnavailable 1", "ms"}
	podRefusals  = measure{"Refused writes for each replaced pod, maxUnavailable 1", ""}
	restStockCPU = measure{"CPU of the stock controller beside it for a rollout at 10%", "s"}
	restRefusals = measure{"Refused writes for each replaced pod, at 10%", ""}
	coverageCPU  = measure{"CPU for first coverage", "s"}
	coverageWall = measure{"Wall time for first coverage", "s"}
	joinWall     = measure{"From a node joining to its pod", "ms"}
	startCPU     = measure{"CPU for start-up", "s"}
	startWall    = measure{"Wall time for start-up", "s"}
	idleCPU      = measure{"CPU each second, idle", "ms"}
	memory       = measure{"Peak resident memory", "MiB"}

	gapMedian         = measure{"From a pod's disappearance to its replacement, median", "ms"}
	gapP99            = measure{"From a pod's disappearance to its replacement, 99th percentile", "ms"}
	gapMost           = measure{"From a pod's disappearance to its replacement, longest", "ms"}
	doubledNodes      = measure{"Nodes that ever had two live pods", whole}
	joinedNodes       = measure{"Nodes that joined", whole}
	otherJoinMedian   = measure{"From a node joining to another DaemonSet's pod, median", "s"}
	otherJoinMost     = measure{"From a node joining to another DaemonSet's pod, longest", "s"}
	guardedJoinMedian = measure{"The same for one that rollcall guards, median", "s"}
	guardedJoinMost   = measure{"The same for one that rollcall guards, longest", "s"}
	serverCPU         = measure{"API server's CPU for the rollout", "s"}
	refusals          = measure{"Refused deletions in the rollout", whole}
	idleServerCPU     = measure{"API server's CPU each second, idle", "ms"}
	heldServerCPU     = measure{"API server's CPU each second, rollout paused", "ms"}
	heldRefusals      = measure{"Refused deletions each second, rollout paused", ""}
	refusalCPU        = measure{"API server's CPU for each refused deletion", "ms"}
	markWall          = measure{"Wall time for marking the pods", "s"}
	markingMemory     = measure{"Peak resident memory while first marking the pods", "MiB"}

	measures = []measure{
		podCPU, podWall, podWrites, restCPU, restWall, restWrites, podStockCPU, podRefusals, restStockCPU, restRefusals,
		coverageCPU, coverageWall, joinWall, startCPU, startWall, idleCPU, memory,
		gapMedian, gapP99, gapMost, doubledNodes, joinedNodes, otherJoinMedian, otherJoinMost, guardedJoinMedian, guardedJoinMost,
		serverCPU, refusals, idleServerCPU, heldServerCPU, heldRefusals, refusalCPU, markWall, markingMemory,
	}
)

func (m measure) format(value float64) string {
	if m.unit == whole {
		return strconv.Itoa(int(value))
	}
	return strings.TrimSpace(rounded(value) + " " + m.unit)
}

func rounded(value float64) string {
	decimals := 0
	switch {
	case value < 1:
		decimals = 2
	case value < 20:
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

// column is one contender's results.
type column map[measure]float64

// table is the results of one cluster. Ratios are to its first column.
type table struct {
	title   string
	names   []string
	columns []column
}

func (t *table) column(name string) column {
	t.names, t.columns = append(t.names, name), append(t.columns, column{})
	return t.columns[len(t.columns)-1]
}

// print writes Markdown.
func (t *table) print(w io.Writer) {
	if len(t.columns) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s. In brackets: how many times less than %s.\n\n", t.title, t.names[0])
	fmt.Fprintf(w, "| | %s |\n|---|%s\n", strings.Join(t.names, " | "), strings.Repeat("---|", len(t.names)))
	for _, m := range measures {
		base, cells := t.columns[0][m], make([]string, len(t.columns))
		for i, c := range t.columns {
			if value, measured := c[m]; measured {
				cells[i] = m.format(value)
			}
			if i > 0 && base > 0 && c[m] > 0 && m.unit != whole {
				cells[i] += " (" + rounded(base/c[m]) + ")"
			}
		}
		if strings.Join(cells, "") != "" {
			fmt.Fprintf(w, "| %s | %s |\n", m.name, strings.Join(cells, " | "))
		}
	}
	fmt.Fprintln(w)
}

// printGrowth compares the cost of one replacement in two fleets.
func printGrowth(w io.Writer, small, large *table) {
	fmt.Fprintf(w, "%s: %s, over %s\n", podCPU.name, large.title, small.title)
	for i, name := range large.names {
		fmt.Fprintf(w, "  %s: %.2f times\n", name, large.columns[i][podCPU]/small.columns[i][podCPU])
	}
}
