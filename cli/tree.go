package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

var marks = map[events.Phase]string{
	events.Pending: "◷", events.Running: "●", events.Succeeded: "✔", events.Failed: "✖", events.Error: "⚠",
	events.Skipped: "○", events.Omitted: "○",
}

func markOf(n *history.Node) string {
	if n.Type == events.NodeSuspend && n.Phase == events.Running {
		return "ǁ"
	}
	return marks[n.Phase]
}

// messageOf says what a node's phase alone does not.
func messageOf(n *history.Node) string {
	switch {
	case n.Message != "":
		return n.Message
	case n.Memo != nil && n.Memo.Hit:
		return "from the cache"
	case n.Daemoned && n.Phase == events.Running:
		return "a daemon, at " + n.Address
	}
	return ""
}

// treeRow is one node, with the lines that join it to the tree.
type treeRow struct {
	branch string
	node   *history.Node
}

// treeRows leaves out groups of steps, which their order shows well enough.
func treeRows(state *history.Workflow) (rows []treeRow) {
	var visit func(n *history.Node, branch, below string)
	visit = func(n *history.Node, branch, below string) {
		rows = append(rows, treeRow{branch, n})
		children := n.Children
		if n.Type == events.NodeSteps {
			children = nil
			for _, group := range n.Children {
				children = append(children, group.Children...)
			}
		}
		children = slices.Concat(children, n.Hooks)
		for i, child := range children {
			if i == len(children)-1 {
				visit(child, below+"└─", below+"  ")
			} else {
				visit(child, below+"├─", below+"│ ")
			}
		}
	}
	if len(state.Nodes) > 0 {
		visit(state.Nodes[0], "", "")
	}
	return rows
}

// fitRows drops what has gone well first, and then the end.
func fitRows(rows []treeRow, room int) (kept []treeRow, dropped int) {
	excess := len(rows) - room
	if excess <= 0 {
		return rows, 0
	}
	kept = slices.DeleteFunc(slices.Clone(rows), func(row treeRow) bool {
		drop := excess > 0 && row.node.Finished() && !row.node.Phase.Unsuccessful() && row.branch != ""
		if drop {
			excess--
		}
		return drop
	})
	return kept[:room], len(rows) - room
}

func printTree(out io.Writer, rows []treeRow, withPods bool) {
	table := [][]string{{"STEP", "TEMPLATE", "DURATION", "POD", "MESSAGE"}}
	for _, row := range rows {
		n, podName := row.node, ""
		if n.Pod != nil {
			podName = n.Pod.Name
			if n.Pod.Worker != "" {
				podName += " in " + n.Pod.Worker
			}
		}
		table = append(table, []string{
			row.branch + markOf(n) + " " + cut(n.ShortName(), 60), n.Template,
			elapsed(n.StartedAt, n.FinishedAt, 100*time.Millisecond), podName, messageOf(n),
		})
	}
	for i := 0; !withPods && i < len(table); i++ {
		table[i] = slices.Delete(table[i], 3, 4)
	}
	printTable(out, table)
}

func printWorkflow(out io.Writer, state *history.Workflow) {
	status := string(state.Phase)
	if state.Suspended && !state.Finished() {
		status += " (suspended)"
	}
	if !state.Live {
		status += " (removed; this is its history)"
	}
	facts := [][]string{
		{"Name:", state.Stream.Name}, {"Namespace:", state.Stream.Namespace}, {"Status:", status},
		{"Message:", cmp.Or(state.Halted, blame(projections.FailedStepOf(state), state.Message))},
		{"Created:", whenIs(state.CreatedAt)},
		{"Duration:", elapsed(state.StartedAt, state.FinishedAt, 100*time.Millisecond)},
		{"Progress:", fmt.Sprintf("%d/%d", state.Progress.Done, state.Progress.Total)},
		{"Metrics:", state.MetricsProblem}, {"Artifact GC:", state.CollectionProblem},
	}
	facts = append(facts, timingFacts(projections.TimingOf(state))...)
	for _, parameter := range state.Parameters {
		facts = append(facts, []string{"Parameter:", parameter.Name + " = " + cut(parameter.Value, 200)})
	}
	for _, output := range state.Outputs {
		facts = append(facts, []string{"Output:", output.Name + " = " + cut(output.Value, 200)})
	}
	printTable(out, slices.DeleteFunc(facts, func(fact []string) bool { return fact[1] == "" }))
	if rows := treeRows(state); len(rows) > 0 {
		fmt.Fprintln(out)
		printTree(out, rows, true)
	}
	printImages(out, state)
	printArtifacts(out, state, "")
	for i, run := range state.EarlierRuns {
		printEarlierRun(out, i+1, run)
	}
}

// printEarlierRun lists the steps that a retry has replaced.
func printEarlierRun(out io.Writer, number int, run history.EarlierRun) {
	outcome := strings.TrimSuffix(fmt.Sprintf("%s: %s", run.Phase, printable(run.Message)), ": ")
	if run.Finished() {
		fmt.Fprintf(out, "\nRun %d, retried at %s, ended as %s\n", number, whenIs(run.RetriedAt), outcome)
	} else {
		fmt.Fprintf(out, "\nRun %d of these steps, retried at %s while the workflow went on\n", number, whenIs(run.RetriedAt))
	}
	var rows []treeRow
	for _, n := range run.Nodes {
		if len(n.Children) == 0 || n.Pod != nil {
			rows = append(rows, treeRow{node: n})
		}
	}
	if len(rows) > 0 {
		printTree(out, rows, true)
	}
}
