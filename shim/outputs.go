package shim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/wakeline/wakeline/shim/protocol"
)

var errTooLarge = fmt.Errorf("a step's output parameters may have %d MiB in all", protocol.MaxParameterBytes>>20)

// Opener opens a file or a folder by the path that the step's template declares.
type Opener func(path string) (*os.File, error)

// openOutput does not wait for ever if the path is a pipe.
func openOutput(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// ReadOutputs gives those that a step's command has left in files.
func ReadOutputs(instructions protocol.Instructions) protocol.Report {
	if instructions.ReportPath == "" {
		return readParameters(instructions.Files, openOutput)
	}
	var left protocol.Report
	encoded, err := readAtMost(openOutput, instructions.ReportPath, protocol.MaxUploadBytes)
	if err == nil {
		err = json.Unmarshal([]byte(encoded), &left)
	}
	if err != nil {
		return protocol.Report{Problem: "the step's outputs: " + err.Error()}
	}
	return protocol.Report{Result: left.Result, Parameters: left.Parameters}
}

// readParameters reads what it can, since a failed step's outputs count too, and names the first that it cannot.
func readParameters(files []protocol.File, open Opener) protocol.Report {
	report := protocol.Report{Parameters: map[string]string{}}
	room := protocol.MaxParameterBytes
	for _, file := range files {
		text, err := readAtMost(open, file.Path, room)
		switch {
		case err == nil:
			room -= len(text)
			report.Parameters[file.Name] = strings.TrimSuffix(text, "\n")
		case errors.Is(err, os.ErrNotExist) && file.Default != nil:
			report.Parameters[file.Name] = *file.Default
		default:
			report.Problem = cmp.Or(report.Problem, fmt.Sprintf("outputs.parameters.%s: %v", file.Name, err))
		}
	}
	return report
}

// readAtMost gives the start of a file that is too large, with the error.
func readAtMost(open Opener, path string, limit int) (string, error) {
	file, err := open(path)
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	content, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(content) > limit {
		return string(content[:limit]), fmt.Errorf("%s is too large: %w", path, errTooLarge)
	}
	return string(content), err
}
