package shim

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

// debugPause is one of Argo's two: a variable asks for it, and a file in the container's folder ends it.
type debugPause struct{ variable, file string }

var (
	pauseBefore = debugPause{"ARGO_DEBUG_PAUSE_BEFORE", "before"}
	pauseAfter  = debugPause{"ARGO_DEBUG_PAUSE_AFTER", "after"}
)

func (s *step) pauseFor(pause debugPause) {
	if os.Getenv(pause.variable) != "true" {
		return
	}
	release := filepath.Join(s.Folder, pause.file)
	s.complain(fmt.Errorf("%s is set, so the step waits until %s exists", pause.variable, release))
	for !exists(release) && !s.signals.isStopped() {
		s.signals.pause(100 * time.Millisecond)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// furnish makes what the command expects to find.
func (s *step) furnish() error {
	if s.Folder != "" {
		if err := os.MkdirAll(s.Folder, 0o777); err != nil {
			s.complain(err) // Few steps need it.
		}
	}
	if s.Template != nil {
		if err := os.WriteFile(protocol.TemplatePath, s.Template, 0o644); err != nil {
			s.complain(err)
		}
	}
	for name, value := range s.Variables {
		if _, isSet := os.LookupEnv(name); isSet {
			continue
		}
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	for path, content := range s.LargeArguments {
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return fmt.Errorf("an argument is too large for Linux, and cannot be put in a file: %w", err)
		}
	}
	for _, input := range s.Adopt {
		if err := adopt(input); err != nil {
			s.complain(fmt.Errorf("the input %s keeps another owner: %w", input, err))
		}
	}
	return nil
}

func adopt(input string) error {
	user, group := os.Getuid(), os.Getgid()
	return filepath.WalkDir(input, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, user, group)
	})
}

// leaveExitCode is for sidecars that watch for Argo's file.
func (s *step) leaveExitCode(code int) {
	if s.Folder == "" {
		return
	}
	err := os.WriteFile(filepath.Join(s.Folder, "exitcode"), []byte(strconv.Itoa(code)), 0o644)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.complain(err)
	}
}
