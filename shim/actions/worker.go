package actions

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/shim"
	"github.com/wakeline/wakeline/shim/protocol"
)

// Run is a shim.Runner. It does in the worker's own process what the program and its shim do in a step's own pod.
func (p *performer) Run(ctx context.Context, step protocol.Assignment, log io.Writer) protocol.StepEnd {
	var action pod.Action
	if err := json.Unmarshal(step.Task.Action, &action); err != nil {
		return unfit("its worker cannot read it: " + err.Error())
	}
	if why := p.obstacle(step.Task, action); why != "" {
		return unfit(why)
	}
	instructions := step.Task.Instructions
	folder, err := giveFolder(&action, &instructions)
	if err != nil {
		return unfit("its worker has no room for its files: " + err.Error())
	}
	defer os.RemoveAll(folder) //nolint:errcheck // No other step is given that name.

	var result syncBuffer
	ended := p.carryOut(ctx, action, io.MultiWriter(&result, log), log)
	report := shim.ReadOutputs(instructions)
	report.Message, report.Interrupted = ended.message, ended.code == exitStopped
	if instructions.CaptureResult {
		report.Result = new(strings.TrimSuffix(result.String(), "\n"))
	}
	return protocol.StepEnd{ExitCode: ended.code, Message: report.Framed()}
}

func unfit(why string) protocol.StepEnd {
	return protocol.StepEnd{Reason: protocol.EndUnfit, Message: why}
}

// obstacle says what keeps an action from sharing this process, or gives "".
func (p *performer) obstacle(task protocol.Task, action pod.Action) string {
	if len(task.Variables)+len(task.Inputs)+len(task.Outputs) > 0 {
		return "it has variables or artifacts of its own, which the worker of such steps cannot give it"
	}
	for _, key := range action.Secrets() {
		// An earlier step may have made it since, and only a new container would be given it.
		if _, isSet := os.LookupEnv(pod.ActionSecretVariable(*key)); !isSet && !key.Optional {
			return fmt.Sprintf("the Secret %q had no key %q when its worker started", key.Name, key.Key)
		}
	}
	if action.Resource != nil {
		return p.resources.Obstacle(*action.Resource)
	}
	return ""
}

// giveFolder moves an action's files to a new folder, since those of all steps have the same paths. It gives "" for an
// action that has none.
func giveFolder(action *pod.Action, instructions *protocol.Instructions) (folder string, err error) {
	moved := func(path string) string { return filepath.Join(folder, filepath.Base(path)) }
	switch {
	case action.Plugin != nil:
		folder, err = os.MkdirTemp(filepath.Dir(action.Plugin.ReportPath), "step-")
		action.Plugin.ReportPath = moved(action.Plugin.ReportPath)
		instructions.ReportPath = action.Plugin.ReportPath
	case action.Resource != nil:
		folder, err = os.MkdirTemp(action.Resource.Folder, "step-")
		action.Resource.CacheFolder, action.Resource.Folder = action.Resource.Folder, folder
		for i := range action.Resource.Outputs {
			action.Resource.Outputs[i].Path = moved(action.Resource.Outputs[i].Path)
		}
		instructions.Files = slices.Clone(instructions.Files)
		for i := range instructions.Files {
			instructions.Files[i].Path = moved(instructions.Files[i].Path)
		}
	}
	return folder, err
}

// syncBuffer can be read while an action that has outlived its stop still writes.
type syncBuffer struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (b *syncBuffer) Write(written []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.Write(written)
}

func (b *syncBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.String()
}
