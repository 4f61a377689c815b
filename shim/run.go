package shim

import (
	"cmp"
	"errors"
	"io"
	"os"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

// step is the user's command in one container.
type step struct {
	protocol.Instructions
	command        []string
	signals        *signals
	stdout, stderr io.Writer
	// remarks gets the shim's own lines of the log.
	remarks io.Writer
	// reapsAll says that every other process that falls to the shim is the command's.
	reapsAll bool
	// result has the end of the standard output, and lastWords that of both streams.
	result, lastWords *tail
	// saver is nil unless the pod has one, and this container reports.
	saver *saverLink
}

// outcome is how a container's command ended.
type outcome struct {
	code int
	// failure says why it did not run.
	failure     error
	interrupted bool
}

func newStep(instructions protocol.Instructions, command []string, stdout, stderr io.Writer) *step {
	s := &step{Instructions: instructions, command: command, stdout: stdout, stderr: stderr, remarks: stderr}
	s.result, s.lastWords = &tail{limit: cmp.Or(s.ResultBytes, protocol.MaxResultBytes)}, &tail{limit: lastWordsBytes}
	return s
}

func (s *step) complain(err error) { complainTo(s.remarks, err) }

// Run runs the step's command, reports its outputs, and gives the code to exit with: the command's own.
func Run(instructions protocol.Instructions, command []string, stdout io.Writer) int {
	s := newStep(instructions, command, stdout, os.Stderr)
	s.reapsAll = os.Getpid() == 1
	s.signals = listenForSignals(time.Duration(s.GraceSeconds) * time.Second)
	defer s.signals.close()

	success := protocol.Success{StartedAt: time.Now()}
	lastProgress := s.followProgress()
	ended := s.work()
	if ended.failure != nil {
		complain(ended.failure)
	}
	s.leaveExitCode(ended.code)
	if s.MessagePath == "" {
		return ended.code
	}
	var err error
	success.Message, err = s.conclude(ended, lastProgress())
	if err != nil {
		complain(err) // Wakeline finds no report, and says so.
	} else if ended.code == 0 && s.Announces && !s.signals.haveInterrupted() {
		success.FinishedAt = time.Now()
		announce(success, s.Instructions)
	}
	return ended.code
}

func (s *step) work() outcome {
	if err := s.furnish(); err != nil {
		return outcome{code: exitShimFailed, failure: err}
	}
	closeLog := s.copyOutput()
	defer closeLog()
	var ended outcome
	if s.Saving != nil {
		s.saver, ended.failure = s.joinSaver()
		if ended.failure != nil {
			ended.code, ended.interrupted = s.signals.stopCode(), true
			return ended
		}
	}
	if s.Member != nil {
		ended.code, ended.failure = s.runMember()
	} else {
		ended.code, ended.failure = s.runCommand()
	}
	ended.interrupted = s.signals.haveInterrupted()
	return ended
}

// runCommand runs the command between the debug pauses, and again if a set's retryStrategy says so.
func (s *step) runCommand() (code int, failure error) {
	s.pauseFor(pauseBefore)
	code, failure = s.execute()
	if s.Member != nil {
		for retries := s.Member.Retries; code != 0 && retries > 0 && s.signals.pause(s.Member.RetryWait); retries-- {
			code, failure = s.execute()
		}
	}
	s.pauseFor(pauseAfter)
	return code, failure
}

// conclude writes the termination message, and gives it. With nothing to report it leaves the step's own alone.
func (s *step) conclude(ended outcome, progress string) (message string, err error) {
	if !s.hasReport(ended, progress) {
		if ended.failure == nil {
			return "", nil
		}
		return "", os.WriteFile(s.MessagePath, []byte(ended.failure.Error()), 0o666)
	}
	report := s.report(ended, progress)
	if s.saver != nil {
		_ = s.saver.Close() // All has been said.
	}
	return deliver(report, s.explanation(ended), s.Instructions, s.signals.stopped)
}

func (s *step) hasReport(ended outcome, progress string) bool {
	hasOutputs := s.CaptureResult || len(s.Files) > 0 || s.ReportPath != "" || s.Saving != nil || s.saver != nil
	return hasOutputs || progress != "" || ended.interrupted
}

// report reads the outputs, and has the artifacts saved.
func (s *step) report(ended outcome, progress string) protocol.Report {
	report := ReadOutputs(s.Instructions)
	report.Progress, report.Interrupted = progress, ended.interrupted
	if s.CaptureResult {
		report.Result = new(s.result.text())
	}
	if s.saver != nil {
		saved := s.saver.handOver(ended.code != 0)
		if saved.Problem != "" {
			s.complain(errors.New(saved.Problem))
		}
		saved.addTo(&report)
	}
	return report
}
