package shim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

const (
	// shortestGrace is the kubelet's.
	shortestGrace = 2 * time.Second
	// savingTime is what a stopped step has beyond its grace for its artifacts, as in a pod of its own.
	savingTime = 30 * time.Second
)

// places are the paths that a worker's pod has volumes for.
type places struct{ script, work string }

// processRunner runs commands one at a time, each as if it had the container to itself. This process's variables,
// working folder and children are those of the step that runs.
type processRunner struct {
	places
	container   protocol.Container
	workingDir  string
	environment environment
	leftovers   *leftovers
	// mover is nil if the pod has none.
	mover *saverLink
	spent atomic.Bool
}

func workAsProcesses(at places) (int, error) {
	var settings protocol.Worker
	if err := Receive(protocol.WorkerVariable, &settings); err != nil {
		return 0, err
	}
	settings.Capacity = 1
	drain, stop := untilSignalled()
	defer stop()
	adoptOrphans()
	workingDir, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	r := &processRunner{places: at, container: settings.Container, workingDir: workingDir}
	r.leftovers = newLeftovers(append(slices.Clone(r.container.EmptyDirs), os.Getenv(protocol.ScratchVariable)), workingDir)
	if err := os.Unsetenv(protocol.ScratchVariable); err != nil {
		return 0, err
	}
	r.environment = newEnvironment(r.container)
	if r.container.HasMover {
		// A step could otherwise take the connection.
		if err := HideFromOthers(); err != nil {
			return 0, err
		}
		r.mover, err = dialSaver(filepath.Join(at.work, filepath.Base(protocol.SaverSocket)), drain.Done())
		if err != nil {
			return 0, err
		}
	}
	return WorkAs(drain, settings, r), nil
}

func (r *processRunner) isSpent() bool { return r.spent.Load() }

// Run also writes the step's output to the container's own log, for what collects those.
func (r *processRunner) Run(ctx context.Context, assigned protocol.Assignment, log io.Writer) protocol.StepEnd {
	complain(fmt.Errorf("step %s", assigned.Pod))
	stdout, stderr := &lineWriter{to: io.MultiWriter(log, os.Stdout)}, &lineWriter{to: io.MultiWriter(log, os.Stderr)}
	defer stderr.flush()
	defer stdout.flush()
	task := assigned.Task
	command, restore, err := r.environment.enter(task)
	defer restore()
	if err != nil {
		return unfit(err)
	}
	s := newStep(task.Instructions, command, stdout, stderr)
	s.MessagePath, s.Saving, s.Adopt, s.reapsAll = messagePathOf(r.container), nil, nil, true
	s.signals = newSignals(max(time.Duration(s.GraceSeconds)*time.Second, shortestGrace))
	defer context.AfterFunc(ctx, func() { s.stopFor(context.Cause(ctx)) })()
	defer r.watchMover(ctx, s.signals.grace+savingTime)()

	if err := r.makeWay(s, task); err != nil {
		return unfit(err)
	}
	if end := r.loadInputs(ctx, task.Inputs); end != nil {
		return *end
	}
	return r.execute(s, task)
}

func unfit(why error) protocol.StepEnd {
	return protocol.StepEnd{Reason: protocol.EndUnfit, Message: why.Error()}
}

func (s *step) stopFor(cause error) {
	s.signals.handle(syscall.SIGTERM)
	if drained, isDrained := errors.AsType[drainedError](cause); isDrained {
		s.signals.killIn(drained.grace)
	}
}

// watchMover keeps a store that does not answer from holding a step that has been told to end. The function that it
// gives is for when the step has ended.
func (r *processRunner) watchMover(ctx context.Context, patience time.Duration) (ended func()) {
	if r.mover == nil {
		return func() {}
	}
	watched := make(chan *time.Timer, 1)
	stop := context.AfterFunc(ctx, func() {
		watched <- time.AfterFunc(patience, func() { _ = r.mover.Close() }) // What waits on it then fails.
	})
	return func() {
		wasClosed := !stop() && !(<-watched).Stop()
		if wasClosed || r.mover.isLost {
			r.spent.Store(true)
		}
	}
}

// makeWay takes away what earlier steps have left where this one would find it, and writes its script.
func (r *processRunner) makeWay(s *step, task protocol.Task) error {
	if r.mover == nil && (task.Inputs != nil || task.Outputs != nil) {
		return errors.New("its worker has no container that moves artifacts")
	}
	declared, err := declaredPaths(task)
	if err != nil {
		return err
	}
	if err := r.enterWorkingDir(); err != nil {
		return err
	}
	if err := r.leftovers.clearFor(declared); err != nil {
		return err
	}
	own := []string{r.script, s.ProgressPath, s.LogPath}
	if s.Template != nil {
		own = append(own, protocol.TemplatePath)
	}
	for _, pause := range []debugPause{pauseBefore, pauseAfter} {
		if os.Getenv(pause.variable) != "" {
			own = append(own, filepath.Join(s.Folder, pause.file))
		}
	}
	for _, path := range own {
		// A new file is also quicker: ext4 flushes one that is written over.
		if err := syscall.Unlink(path); err != nil && !errors.Is(err, fs.ErrNotExist) && exists(path) {
			return fmt.Errorf("an earlier step's %s cannot be removed: %w", path, err)
		}
	}
	if task.Script == nil {
		return nil
	}
	return os.WriteFile(r.script, []byte(*task.Script), 0o755)
}

// enterWorkingDir is needed since a step may have removed or replaced it.
func (r *processRunner) enterWorkingDir() error {
	if err := os.MkdirAll(r.workingDir, 0o755); err != nil {
		return err
	}
	return os.Chdir(r.workingDir)
}

func (r *processRunner) execute(s *step, task protocol.Task) protocol.StepEnd {
	killedBefore := memoryKills()
	ended := s.work()
	if ended.failure != nil {
		s.complain(ended.failure)
	}
	if err := endDescendants(); err != nil {
		s.complain(fmt.Errorf("%w, so the worker's pod ends after this step", err))
		r.spent.Store(true)
	}
	end := protocol.StepEnd{ExitCode: ended.code}
	if ended.code != 0 && memoryKills() > killedBefore {
		end.Reason = protocol.EndOutOfMemory
	}
	if task.Outputs != nil {
		r.mover.give(order{Plan: task.Outputs})
		s.saver = r.mover
	}
	var progress string
	if s.ProgressPath != "" {
		progress = readProgress(s.ProgressPath)
	}
	why := s.explanation(ended)
	if s.hasReport(ended, progress) || why.text != "" {
		report := s.report(ended, progress)
		report.Message = why.cutTo(protocol.MaxMessageBytes)
		end.Message = report.Framed()
	}
	// It must pass neither for the next step's nor for the worker's.
	if info, err := os.Stat(s.MessagePath); err == nil && info.Size() > 0 && os.Truncate(s.MessagePath, 0) != nil {
		r.spent.Store(true)
	}
	return end
}
