package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
)

// liveView shows a running workflow. On a terminal the steps' output scrolls above a tree that is drawn
// again and again; elsewhere each change is a plain line.
type liveView struct {
	mu        sync.Mutex
	out       io.Writer
	terminal  *os.File
	replica   *client.Replica
	showSteps bool
	// hint is printed when the workflow first waits for a person.
	hint string

	// steps names each pod's step. A line can arrive before its pod is heard of, and then waits in early.
	steps map[string]string
	early []wire.LogEntry
	// drawn is how many lines of tree are on the screen.
	drawn int
}

func newLiveView(out io.Writer, replica *client.Replica, showSteps bool) *liveView {
	v := &liveView{out: out, terminal: terminalOf(out), replica: replica, showSteps: showSteps, steps: map[string]string{}}
	replica.Guard, replica.OnRecord = &v.mu, v.note
	return v
}

// note is called with the mutex held.
func (v *liveView) note(record events.Record) {
	name, said := "", ""
	switch e := record.Event.(type) {
	case events.NodeStarted:
		name, said = e.Node, "started"
	case events.PodRunning:
		v.introduce(v.replica.Node(e.Node))
	case events.PodWaiting:
		name, said = e.Node, "is waiting: "+e.Reason
	case events.EffectFailed:
		v.println(printable(fmt.Sprintf("! %s %s failed, and is tried again: %s", e.Effect, e.Target, e.Error)))
	case events.RetryScheduled:
		name, said = e.Node, strings.TrimSuffix("is retried after "+e.Backoff, " after ")
	case events.WorkflowLate:
		v.println(printable(fmt.Sprintf("! %s is late (%s): %s", v.replica.Stream.Name, e.Due.Rule, e.Reason)))
	case events.WorkflowSuspended:
		v.announce(record, "suspended")
	case events.WorkflowResumed:
		v.announce(record, "resumed")
	case events.WorkflowRetried:
		v.announce(record, "retried")
	case events.NodesRetried:
		v.announce(record, "mended")
	case events.LockAwaited:
		name, said = e.Node, "is waiting: "+e.Message
		if name == "" {
			v.println(printable(marks[events.Pending] + " " + e.Message))
		}
	case events.DaemonReady:
		name, said = e.Node, "is ready at "+e.Address
	case events.NodeSucceeded:
		name = e.Node
	case events.NodeFailed:
		name = e.Node
	case events.NodeErrored:
		name = e.Node
	case events.NodeSkipped:
		name = e.Node
	case events.NodeOmitted:
		name = e.Node
	case events.NodeRejected:
		name = e.Node
	}
	n := v.replica.Node(name)
	if _, started := record.Event.(events.NodeStarted); started && n != nil && n.Type == events.NodeSuspend {
		said = "is suspended"
	}
	if n != nil && n.Finished() {
		v.introduce(n)
		said = strings.TrimSuffix(string(n.Phase)+": "+messageOf(n), ": ")
	}
	if n != nil && n.Type != events.NodeStepGroup && v.terminal == nil && v.showSteps {
		v.println(printable(fmt.Sprintf("%s %s %s", markOf(n), n.ShortName(), said)))
	}
	started, _ := record.Event.(events.NodeStarted)
	if v.hint != "" && (v.replica.Suspended || started.Type == events.NodeSuspend && started.ResumeAfter == nil) {
		v.println(v.hint)
		v.hint = ""
	}
}

func (v *liveView) announce(record events.Record, what string) {
	v.println(printable(fmt.Sprintf("%s was %s by %s", v.replica.Stream.Name, what, record.Actor)))
}

func (v *liveView) introduce(n *history.Node) {
	if n == nil || n.Pod == nil {
		return
	}
	v.steps[n.Pod.Name] = printable(cut(n.ShortName(), 40))
	early := v.early
	v.early = nil
	for _, entry := range early {
		v.printLog(entry)
	}
}

func (v *liveView) addLog(entry wire.LogEntry) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.printLog(entry)
	return nil
}

func (v *liveView) printLog(entry wire.LogEntry) {
	step, known := v.steps[entry.PodName]
	switch {
	case !known:
		v.early = append(v.early, entry)
	case v.terminal != nil:
		v.println(step + " | " + printable(entry.Content))
	default:
		v.println(step + " | " + entry.Content)
	}
}

func (v *liveView) println(line string) {
	if v.showSteps {
		fmt.Fprint(v.out, v.erasure(), line, "\n")
	}
}

// erasure moves the cursor to the top of the tree, and clears from there.
func (v *liveView) erasure() string {
	if v.drawn == 0 {
		return ""
	}
	lines := v.drawn
	v.drawn = 0
	return fmt.Sprintf("\x1b[%dF\x1b[J", lines)
}

func (v *liveView) redrawEvery(ctx context.Context, interval time.Duration) {
	for v.terminal != nil && v.showSteps {
		began := time.Now()
		v.redraw()
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(interval, 10*time.Since(began))):
		}
	}
}

// redraw keeps within the window: what has scrolled off it, or wrapped, cannot be erased.
func (v *liveView) redraw() {
	v.mu.Lock()
	defer v.mu.Unlock()
	width, height, err := term.GetSize(int(v.terminal.Fd()))
	if err != nil || width < 20 || height < 6 {
		width, height = 80, 24
	}
	var tree bytes.Buffer
	rows, dropped := fitRows(treeRows(v.replica.Workflow), height-4)
	printTree(&tree, rows, false)
	if dropped > 0 {
		fmt.Fprintf(&tree, "and %d more\n", dropped)
	}
	screen := v.erasure() + "\n"
	v.drawn = 1
	for line := range strings.Lines(tree.String()) {
		// The terminal is told not to wrap, since some characters are wider than one cell.
		screen += "\x1b[?7l" + cut(strings.TrimRight(line, " \n"), width) + "\x1b[?7h\n"
		v.drawn++
	}
	fmt.Fprint(v.out, screen)
}

// finish leaves the whole tree on a terminal.
func (v *liveView) finish() {
	if v.terminal != nil && v.showSteps {
		fmt.Fprintln(v.out, v.erasure())
		printTree(v.out, treeRows(v.replica.Workflow), false)
		fmt.Fprintln(v.out)
	}
}
