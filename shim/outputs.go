package shim

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/wakeline/wakeline/shim/protocol"
)

var errTooLarge = fmt.Errorf("a step's output parameters may have %d MiB in all", protocol.MaxParameterBytes>>20)

// readOutputs reads what it can, since a failed step's outputs count too, and names the first that it cannot.
func readOutputs(instructions protocol.Instructions) protocol.Report {
	report := protocol.Report{Parameters: map[string]string{}}
	room := protocol.MaxParameterBytes
	for _, file := range instructions.Files {
		text, err := readAtMost(file.Path, room)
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
	// What the step wrote as its own termination message is kept, as far as there is always room.
	report.Message, _ = readAtMost(instructions.MessagePath, instructions.MessageBytes/8)
	report.Message = strings.TrimPrefix(report.Message, protocol.Joined)
	return report
}

// readAtMost gives the start of a file that is too large, with the error.
func readAtMost(path string, limit int) (string, error) {
	// Opening a pipe would wait for ever.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	content, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(content) > limit {
		return string(content[:limit]), fmt.Errorf("%s is too large: %w", path, errTooLarge)
	}
	return string(content), err
}
