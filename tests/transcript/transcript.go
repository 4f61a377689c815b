// Package transcript follows a page of the manual as its reader would.
//
// A block with title="NAME" is saved as that file. In a console block, each line that starts with "$ " is run, and must
// print the lines below it. There "..." stands for any lines, and times and generated names for any others.
package transcript

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/tests/harness"
)

// Step is a File with its Text, or a Command with the Text that it prints.
type Step struct{ File, Command, Text string }

var (
	block   = regexp.MustCompile("(?ms)^```(\\w+)(?: title=\"([^\"]+)\")?\n(.*?)^```")
	command = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n`)
)

// Read gives a page's steps, in order.
func Read(page string) (steps []Step) {
	for _, found := range block.FindAllStringSubmatch(page, -1) {
		language, file, text := found[1], found[2], found[3]
		if file != "" {
			steps = append(steps, Step{File: file, Text: text})
		} else if language == "console" {
			outputs := command.Split(text, -1)[1:]
			for i, line := range command.FindAllStringSubmatch(text, -1) {
				steps = append(steps, Step{Command: line[1], Text: outputs[i]})
			}
		}
	}
	return steps
}

var varying = regexp.MustCompile(strings.Join([]string{
	`[0-9a-f]{32}`, `[0-9a-f]{8}-[0-9a-f-]{27}`, `\d{4}-\d\d-\d\d([T ][\d:.]+Z?)?`, `\d\d:\d\d:\d\d(\.\d+)?`,
	`\+?\b(\d+(\.\d+)?(ms|s|m|h|d) ?)+\b`, `\d{6,}`,
	`-[0-9a-f]{5}-t\d\b`, `-[bcdfghjklmnpqrstvwxz2-9]{5}\b`, `code=\w+`, `[█░]+`,
}, "|"))

func steady(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(varying.ReplaceAllString(line, " ~ ")); len(words) > 0 {
			lines = append(lines, strings.Join(words, " ")+"\n")
		}
	}
	return lines
}

// Matches reports whether something has printed what a page shows.
func Matches(shown, printed string) bool {
	pattern := "^"
	for _, line := range steady(shown) {
		if line == "...\n" {
			pattern += `(.*\n)*`
		} else {
			pattern += regexp.QuoteMeta(line)
		}
	}
	return regexp.MustCompile(pattern + "$").MatchString(strings.Join(steady(printed), ""))
}

// Terminal is a shell in a copy of what the manual uses of the checkout.
type Terminal struct {
	t           *testing.T
	folder      string
	environment []string
}

// NewTerminal has harness.Program on its path, and the variables that are given.
func NewTerminal(t *testing.T, checkout string, variables ...string) Terminal {
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(folder, "examples"), os.DirFS(filepath.Join(checkout, "examples"))))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "go.mod"), []byte("module checkout\n\ngo 1.26\n"), 0o600))
	path := "PATH=" + filepath.Dir(harness.Program) + ":" + os.Getenv("PATH")
	return Terminal{t, folder, append(append(os.Environ(), path), variables...)}
}

// Path says where a page's file is saved.
func (s Terminal) Path(file string) string { return filepath.Join(s.folder, file) }

// looks are the commands that a reader repeats until there is something to see.
var looks = regexp.MustCompile(`^(wakeline (\w+ )?(list|get|explain|history|locks|usage|audit|logs)\b|cat |curl -s |kubectl get )`)

// Do saves a file, or runs a command. One that ends with & goes on until the test ends.
func (s Terminal) Do(step Step) {
	s.t.Helper()
	if step.File != "" {
		require.NoError(s.t, os.WriteFile(s.Path(step.File), []byte(step.Text), 0o600))
		return
	}
	if line, inBackground := strings.CutSuffix(step.Command, " &"); inBackground {
		process := s.shell(line)
		require.NoError(s.t, process.Start())
		s.t.Cleanup(func() {
			require.NoError(s.t, syscall.Kill(-process.Process.Pid, syscall.SIGKILL))
			_ = process.Wait() // It has been killed.
		})
		return
	}
	for giveUpAt := time.Now().Add(harness.Patience / 2); ; time.Sleep(100 * time.Millisecond) {
		printed, _ := s.shell(step.Command).CombinedOutput() // What it prints shows a failure.
		if Matches(step.Text, string(printed)) {
			return
		}
		if !looks.MatchString(step.Command) || time.Now().After(giveUpAt) {
			s.t.Fatalf("$ %s\n%s\nbut the page shows\n%s", step.Command, printed, step.Text)
		}
	}
}

func (s Terminal) shell(line string) *exec.Cmd {
	process := exec.Command("bash", "-c", line)
	process.Dir, process.Env, process.SysProcAttr = s.folder, s.environment, &syscall.SysProcAttr{Setpgid: true}
	return process
}
