package shim

import (
	"cmp"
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

// Run runs the step's command, reports its outputs, and gives the code to exit with: the command's own.
func Run(instructions protocol.Instructions, command []string, stdout io.Writer) int {
	s := &step{Instructions: instructions, command: command, stdout: stdout, stderr: os.Stderr}
	s.result, s.lastWords = &tail{limit: cmp.Or(s.ResultBytes, protocol.MaxResultBytes)}, &tail{limit: lastWordsBytes}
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
	s.copyOutput()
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
	hasOutputs := s.CaptureResult || len(s.Files) > 0 || s.Saving != nil
	if !hasOutputs && progress == "" && !ended.interrupted {
		if ended.failure == nil {
			return "", nil
		}
		return "", os.WriteFile(s.MessagePath, []byte(ended.failure.Error()), 0o666)
	}
	report := readParameters(s.Files, openOutput)
	report.Progress, report.Interrupted = progress, ended.interrupted
	if s.CaptureResult {
		report.Result = new(s.result.text())
	}
	if s.saver != nil {
		s.saver.handOver(ended.code != 0).addTo(&report)
	}
	return deliver(report, s.explanation(ended), s.Instructions, s.signals.stopped)
}
