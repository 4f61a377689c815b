package simulation

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing/iotest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/domain/workflow"
	"github.com/wakeline/wakeline/events"
)

// containerLog is all that a pod has printed. The kubelet serves only what follows its last rotation.
type containerLog struct {
	lines     []logLine
	rotatedAt int
	// wasServed says that somebody has read a line. Nobody can know of a rotation before that.
	wasServed bool
}

type logLine struct {
	at   time.Time
	text string
}

func (l logLine) String() string { return l.at.Format(time.RFC3339Nano) + " " + l.text + "\n" }

func (c *cluster) print(p *simulatedPod, text string) {
	log := c.ledger.logs[string(p.UID)]
	if log == nil {
		log = &containerLog{}
		c.ledger.logs[string(p.UID)] = log
	}
	log.lines = append(log.lines, logLine{c.now.Add(time.Duration(len(log.lines))), text})
	if log.wasServed && c.chance(c.odds.disturbPod/2) {
		log.rotatedAt = len(log.lines)
		c.counts["(logs rotated)"]++
	}
}

// printChange has a step print a line as it starts and one as it fails.
func (c *cluster) printChange(p *simulatedPod, was corev1.ContainerState) {
	switch is := mainState(p); {
	case was.Running == nil && is.Running != nil:
		c.print(p, "started")
	case was.Running != nil && is.Running == nil && !c.ledger.didItsWork[string(p.UID)]:
		c.print(p, "last words")
	}
}

// Logs cannot wait for a running container, so a stream that follows one breaks off.
func (c clusterPort) Logs(_ context.Context, ref pod.Ref, options corev1.PodLogOptions) (io.ReadCloser, error) {
	return call(c.process, func() (io.ReadCloser, error) {
		found, log := c.cluster.find(ref), c.ledger.logs[ref.UID]
		switch {
		case found != nil && found.onDeadNode:
			return nil, errors.New("the kubelet does not answer")
		case found == nil || log == nil:
			return nil, controller.ErrNotFound
		case found.containersRemoved:
			return io.NopCloser(strings.NewReader("unable to retrieve container logs for containerd://container")), nil
		}
		var served bytes.Buffer
		for _, line := range log.lines[log.rotatedAt:] {
			if options.SinceTime == nil || !line.at.Before(options.SinceTime.Truncate(time.Second)) {
				served.WriteString(line.String())
			}
		}
		if options.Follow && mainState(found).Running != nil {
			return io.NopCloser(io.MultiReader(&served, iotest.ErrReader(io.ErrUnexpectedEOF))), nil
		}
		return io.NopCloser(&served), nil
	})
}

func (s storePort) SaveLog(_ context.Context, workflowUID, podName, container string, replaced, compressed []byte) error {
	_, err := callStore(s, func() (bool, error) {
		for _, p := range s.cluster.pods {
			log := s.ledger.logs[string(p.UID)]
			if log != nil && p.Name == podName && pod.RefOf(p.Pod).Owner.UID == workflowUID && container == spec.MainContainer {
				log.wasServed = true
			}
		}
		return true, s.store.SaveLog(ctx, workflowUID, podName, container, replaced, compressed)
	})
	return err
}

func (s storePort) SavedLog(_ context.Context, workflowUID, podName, container string) ([]byte, error) {
	return callStore(s, func() ([]byte, error) { return s.store.SavedLog(ctx, workflowUID, podName, container) })
}

// checkLogs sees that the end of each log is kept, in order and once, or that the history says that it is not.
func (w *world) checkLogs(state *workflow.State) {
	if w.database.failedOver || w.database.clockJumped {
		return // A saved log can be lost like any commit, and here the kubelet has the database's clock.
	}
	for _, n := range state.Nodes {
		if n.Pod == nil || n.Pod.LogProblem != "" || len(n.Children) > 0 || w.policy.LogBytes == 0 {
			continue
		}
		log := w.ledger.logs[ledgerKey(state, n.Pod)]
		if log == nil || n.Host == "" || isDaemon(state, n) {
			continue
		}
		var printed strings.Builder
		for _, line := range log.lines {
			printed.WriteString(line.String())
		}
		kept := w.savedLog(state.Stream.UID, n.Pod.Name)
		if kept == "" || !strings.HasSuffix(printed.String(), kept) {
			w.fail("never silent: %s printed\n%s, and this was kept without a word:\n%s", n.Name, &printed, kept)
		}
	}
}

func (w *world) savedLog(workflowUID, podName string) string {
	compressed, _ := w.store.SavedLog(ctx, workflowUID, podName, spec.MainContainer)
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return ""
	}
	text, _ := io.ReadAll(reader)
	return string(text)
}

// checkGivenUp sees that only a step that is cut off from Wakeline is ended for it, and none early.
func (w *world) checkGivenUp(state *workflow.State, stop events.PodStopRequested) {
	uid := state.Node(stop.Node).Pod.UID
	lines := w.ledger.logs[uid].lines
	first := slices.IndexFunc(lines, func(line logLine) bool { return strings.HasPrefix(line.text, "wakeline-shim") })
	if !w.ledger.cutOff[uid] || w.now.Sub(lines[first].at) < 5*time.Minute-time.Second && !w.database.clockJumped {
		w.fail("%s was given up, though it had not been cut off for five minutes", stop.Node)
	}
	w.counts["(steps given up for not delivering)"]++
}
