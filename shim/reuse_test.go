package shim_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/shim"
	"github.com/wakeline/wakeline/shim/protocol"
)

// A worker kills all of its children, so it needs a process of its own. The argument is its folder.
func TestMain(m *testing.M) {
	if os.Getenv(protocol.WorkerVariable) == "" {
		os.Exit(m.Run())
	}
	code, err := shim.WorkIn(os.Args[1])
	if err != nil {
		panic(err)
	}
	os.Exit(code)
}

// pod is a worker's process, with a folder for its volumes, and one in that for its steps to work in.
type pod struct {
	*wakeline
	volumes, files string
	process        *exec.Cmd
	exit           func() error
	steps          int
}

func newPod(t *testing.T) *pod {
	t.Parallel()
	volumes, err := os.MkdirTemp("", "pod") // A socket's path must be short.
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(volumes)) })
	p := &pod{wakeline: newWakeline(t), volumes: volumes, files: filepath.Join(volumes, "files")}
	p.settings.Container = protocol.Container{MessagePath: filepath.Join(volumes, "message"), EmptyDirs: []string{os.TempDir()}}
	require.NoError(t, os.Mkdir(p.files, 0o755))
	return p
}

func (p *pod) start(variables ...string) *pod {
	settings, err := json.Marshal(p.settings)
	require.NoError(p.t, err)
	program, err := os.Executable()
	require.NoError(p.t, err)
	p.process = exec.Command(program, p.volumes)
	p.process.Dir = p.files
	p.process.Env = append([]string{"PATH=" + os.Getenv("PATH"), protocol.WorkerVariable + "=" + string(settings)}, variables...)
	require.NoError(p.t, p.process.Start())
	p.exit = sync.OnceValue(p.process.Wait)
	p.t.Cleanup(func() {
		_ = p.process.Process.Kill() // It may have exited.
		_ = p.exit()
	})
	return p
}

// withImage makes the files that the container begins with.
func (p *pod) withImage(script string) *pod {
	making := exec.Command("sh", "-ec", script)
	making.Dir = p.files
	require.NoError(p.t, making.Run())
	time.Sleep(30 * time.Millisecond) // The clock of files' times must tick before the worker starts.
	return p
}

func (p *pod) next(task protocol.Task) heard {
	p.t.Helper()
	p.steps++
	return p.run(strconv.Itoa(p.steps), task)
}

// shell has each of the files as an output parameter of that name.
func shell(script string, files ...string) protocol.Task {
	task := protocol.Task{Command: []string{"sh", "-ec", strings.ReplaceAll(script, "$", "$$")}}
	task.Instructions = protocol.Instructions{CaptureResult: true, GraceSeconds: 600}
	for _, file := range files {
		task.Instructions.Files = append(task.Instructions.Files, protocol.File{Name: file, Path: file, Default: new("unwritten")})
	}
	return task
}

func (p *pod) result(task protocol.Task) string {
	p.t.Helper()
	step := p.next(task)
	require.Zero(p.t, step.End.ExitCode, "%s", step.lines)
	require.NotNil(p.t, step.report().Result, "%+v", step.End)
	return *step.report().Result
}

func TestAReusedStepHasAllThatAStepHas(t *testing.T) {
	p := newPod(t).start()
	task := shell("", "out")
	task.Command, task.Script = []string{"sh", "../script"}, new(`
		echo result; echo remark >&2; seq 10000 >out; echo 1/2 >../progress; printf why >../message; exit 3`)
	task.Instructions.ProgressPath = "../progress"
	step := p.next(task)
	report := step.report()
	assert.Equal(t, []any{3, "result", "1/2", "why"}, []any{step.End.ExitCode, *report.Result, report.Progress, report.Message})
	assert.Len(t, strings.Fields(report.Parameters["out"]), 10000)
	assert.ElementsMatch(t, []string{"result", "remark"}, step.lines)

	task = protocol.Task{Command: []string{"test", "!", "-e", "../script"}, Instructions: protocol.Instructions{ProgressPath: "../progress"}}
	step = p.next(task)
	assert.Equal(t, protocol.StepEnd{FinishedAt: step.End.FinishedAt}, *step.End, "none of it is the next step's")

	step = p.next(protocol.Task{Command: []string{"no-such-program"}})
	assert.Equal(t, 127, step.End.ExitCode)
	assert.Contains(t, step.report().Message, "no-such-program")
	assert.Contains(t, step.lines[0], "no-such-program")
}

func TestAReusedStepsVariablesAreExpandedAsByTheKubelet(t *testing.T) {
	p := newPod(t).withImage(`mkdir bin; printf '#!/bin/sh\necho found' >bin/tool; chmod +x bin/tool`)
	p.settings.Container.Declared, p.settings.Container.DeclaredPrefixes = []string{"SECRET"}, []string{"MAP_"}
	p.start("SECRET=s", "MAP_KEY=m", "IMAGES=i", "DB_SERVICE_HOST=db")
	task := shell(`echo "$0|$A|$B|$IMAGES|$OFFERED|${WAKELINE_WORKER-}"`)
	task.Command = append(task.Command, "$(A) $(MAP_KEY) $(DB_SERVICE_HOST) $(PATH) $$(A) $(A $")
	task.Variables = []protocol.Variable{{Name: "A", Value: "$(SECRET)$(B)$(IMAGES)"}, {Name: "B", Value: "b"}, {Name: "IMAGES", Value: "own"}}
	task.Instructions.Variables = map[string]string{"OFFERED": "o", "B": "not this"}
	assert.Equal(t, "s$(B)$(IMAGES) m db $(PATH) $(A) $(A $|s$(B)$(IMAGES)|b|own|o|", p.result(task))

	task.Command, task.Variables = []string{"tool"}, []protocol.Variable{{Name: "PATH", Value: p.files + "/bin"}}
	assert.Equal(t, "found", p.result(task))
	assert.Equal(t, "||i|", p.result(shell(`echo "$A|$B|$IMAGES|$OFFERED"`)))
}

func TestAnEarlierStepsOutputIsNeverTaken(t *testing.T) {
	p := newPod(t).withImage(`echo image >kept; echo image >changed; mkdir folder; ln -s folder/target link`).start()
	files := []string{"out", "made/deep/out", "kept", "link", "folder/out"}
	writes := `mkdir made made/deep; for file in out made/deep/out link folder/out; do echo written >$file; touch -d 2001-01-01 $file; done`
	for range 2 {
		assert.Equal(t,
			map[string]string{"out": "written", "made/deep/out": "written", "kept": "image", "link": "written", "folder/out": "written"},
			p.next(shell(writes, files...)).report().Parameters)
		assert.Equal(t,
			map[string]string{"out": "unwritten", "made/deep/out": "unwritten", "kept": "image", "link": "unwritten", "folder/out": "unwritten"},
			p.next(shell("test -d folder", files...)).report().Parameters)
	}

	p.result(shell("echo stale >undeclared; ln -s kept pointer"))
	assert.Equal(t, map[string]string{"undeclared": "unwritten", "pointer": "unwritten"},
		p.next(shell("true", "undeclared", "pointer")).report().Parameters)
	assert.FileExists(t, filepath.Join(p.files, "kept"))

	assert.Equal(t, "image\nmore", p.next(shell("echo more >>changed", "changed")).report().Parameters["changed"])
	refused := p.next(shell("touch ran", "changed"))
	assert.Equal(t, []any{protocol.EndUnfit, false}, []any{refused.End.Reason, hasBegun(refused)})
	assert.NoFileExists(t, filepath.Join(p.files, "ran"))

	p.result(shell(`rm -r "$PWD"`))
	assert.Equal(t, p.files, p.result(shell("touch again; pwd")))
}

func TestNothingOnAnotherVolumeIsCleared(t *testing.T) {
	p := newPod(t).start()
	volume, err := os.MkdirTemp("/dev/shm", "volume")
	require.NoError(t, err)
	defer os.RemoveAll(volume) //nolint:errcheck // It is only litter.
	p.result(shell(fmt.Sprintf("ln -s %s linked; echo precious >linked/data", volume), "linked/data"))
	for _, path := range []string{volume + "/data", "linked/data"} {
		end := p.next(shell("true", path)).End
		assert.Equal(t, protocol.EndUnfit, end.Reason, path)
		assert.Contains(t, end.Message, "the volume at /dev/shm")
	}
	p.result(shell("test ! -e linked", "linked"))
	assert.FileExists(t, volume+"/data")
}

func TestNoProcessOutlivesItsStep(t *testing.T) {
	p := newPod(t).start()
	strays := strings.Fields(p.result(shell(`
		sleep 600 >/dev/null 2>&1 & echo $!
		mkfifo deep
		setsid sh -c 'trap "" TERM; sleep 600 & echo $$ $! >deep; wait' >/dev/null 2>&1 &
		cat deep`)))
	require.Len(t, strays, 3)
	for _, pid := range strays {
		assert.NoDirExists(t, "/proc/"+pid)
	}
}

const (
	checkpoints = `sh -c 'trap "echo saved >out; exit" TERM; echo ready; while :; do sleep 0.01; done'; echo not reached`
	ignoresTerm = `trap '' TERM; echo ready; sleep 600`
)

func TestAStopReachesTheWholeGroupAndTheWorkerGoesOn(t *testing.T) {
	p := newPod(t).start()
	p.assign("willing", shell(checkpoints, "out"))
	p.until("willing", hasLogged)
	p.stop("willing")
	step := p.until("willing", hasEnded)
	assert.Equal(t, []any{143, true, "saved"}, []any{step.End.ExitCode, step.report().Interrupted, step.report().Parameters["out"]})

	stubborn := shell(ignoresTerm)
	stubborn.Instructions.GraceSeconds = 0
	p.assign("stubborn", stubborn)
	p.until("stubborn", hasLogged)
	p.stop("stubborn")
	assert.Equal(t, 137, p.until("stubborn", hasEnded).End.ExitCode)
	assert.Equal(t, "next", p.result(shell("echo next")))
}

func TestAStepIsStoppedAtItsDeadlineAndItsProgressIsLive(t *testing.T) {
	p := newPod(t).start()
	task := shell("sleep 600")
	task.ActiveSeconds = 1
	end := p.next(task).End
	assert.Equal(t, []any{protocol.EndDeadline, 143}, []any{end.Reason, end.ExitCode})

	task = shell("echo 3/4 >progress; sleep 600")
	task.Instructions.ProgressPath = "progress"
	p.assign("slow", task)
	p.until("slow", func(step heard) bool { return step.Progress == "3/4" })
	p.stop("slow")
	p.until("slow", hasEnded)
}

func TestADrainEndsALongStepInTimeToReportIt(t *testing.T) {
	p := newPod(t)
	p.settings.GraceSeconds = 1
	p.start()
	p.assign("long", shell(ignoresTerm))
	p.until("long", hasLogged)
	require.NoError(t, p.process.Process.Signal(syscall.SIGTERM))
	step := p.until("long", hasEnded)
	assert.Equal(t, []any{protocol.EndDrained, 137, "ready"}, []any{step.End.Reason, step.End.ExitCode, *step.report().Result})
	assert.NoError(t, p.exit())
}

// scriptedMover makes each input by the shell script that is its name, and keeps what it saves.
type scriptedMover struct {
	loading chan struct{}
	saved   sync.Map
}

type plan struct {
	Artifacts []planned `json:"artifacts"`
}

type planned struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

func (m *scriptedMover) Load(ctx context.Context, encoded json.RawMessage, destination func(int) string) error {
	var given plan
	err := json.Unmarshal(encoded, &given)
	for i, input := range given.Artifacts {
		if input.Name == "hangs" {
			close(m.loading)
			<-ctx.Done()
			return ctx.Err()
		}
		err = errors.Join(err, exec.Command("sh", "-ec", input.Name, destination(i)).Run())
	}
	return err
}

func (m *scriptedMover) Save(_ context.Context, encoded json.RawMessage, open shim.Opener) (saved []shim.Saved, err error) {
	var given plan
	err = json.Unmarshal(encoded, &given)
	for _, output := range given.Artifacts {
		file, problem := open(output.Path)
		if problem != nil {
			return saved, problem
		}
		content, problem := io.ReadAll(file)
		m.saved.Store(output.Name, string(content))
		saved, err = append(saved, shim.Saved{Name: output.Name}), errors.Join(err, problem, file.Close())
	}
	return saved, err
}

// planOf takes names and paths in turn.
func (p *pod) planOf(pairs ...string) json.RawMessage {
	var made plan
	for i := 0; i < len(pairs); i += 2 {
		made.Artifacts = append(made.Artifacts, planned{pairs[i], filepath.Join(p.files, pairs[i+1])})
	}
	encoded, err := json.Marshal(made)
	require.NoError(p.t, err)
	return encoded
}

func TestArtifactsGoThroughTheMoverWhichNoStepCanReach(t *testing.T) {
	p := newPod(t).withImage("mkdir empty full; touch full/file")
	p.settings.Container.HasMover = true
	mover, served := &scriptedMover{loading: make(chan struct{})}, make(chan error, 1)
	socket := filepath.Join(p.volumes, filepath.Base(protocol.SaverSocket))
	go func() { served <- shim.ServeWorker(socket, mover) }()
	p.start()

	const tree = `mkdir -p $0/shut; echo outer >$0/inner; echo deep >$0/shut/file; ln -s shut/file $0/link; chmod 555 $0/shut`
	task := shell("cat empty/inner empty/link in/file; stat -c %a empty/shut in/file; echo made >out")
	task.Inputs = p.planOf("echo inner >$0", "empty/inner", tree, "empty", "echo file >$0; chmod 750 $0", "in/file")
	task.Outputs, task.Instructions.LogPath = p.planOf("log", "log", "out", "out"), "log"
	step := p.next(task)
	const printed = "inner\ndeep\nfile\n555\n750"
	require.Equal(t, protocol.Report{Result: new(printed), Artifacts: []string{"log", "out"}, Checksums: []*protocol.Checksum{nil, nil}}, step.report())
	log, _ := mover.saved.Load("log")
	out, _ := mover.saved.Load("out")
	assert.Equal(t, []any{printed + "\n", "made\n"}, []any{log, out})

	task.Command, task.Inputs = []string{"find", "empty", "in"}, p.planOf("true", "in/file")
	step = p.next(task)
	assert.Equal(t, "empty", *step.report().Result, "the inputs are gone, even where an optional one is missing")
	assert.Contains(t, step.report().Problem, "out: no such file")

	task.Inputs = p.planOf("false", "in")
	assert.Equal(t, protocol.EndNoInputs, p.next(task).End.Reason)
	task.Inputs = p.planOf("mkdir $0", "full")
	assert.Equal(t, protocol.EndUnfit, p.next(task).End.Reason)
	task.Inputs = p.planOf("hangs", "in")
	p.assign("stopped", task)
	<-mover.loading
	p.stop("stopped")
	assert.True(t, p.until("stopped", hasEnded).report().Interrupted)

	_, err := net.Dial("unix", socket)
	require.Error(t, err)
	task.Command, task.Inputs = []string{"cp", "in", "out"}, p.planOf("echo again >$0", "in")
	assert.Equal(t, []string{"log", "out"}, p.next(task).report().Artifacts)
	require.NoError(t, p.process.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, errors.Join(p.exit(), <-served))
}
