package binding

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// longestChain bounds the bindings that a run's first event names.
const longestChain = 100

// runEnd is the payload of a run's end. spec.RunEndFields names its fields.
type runEnd struct {
	Name        string            `json:"name"`
	UID         string            `json:"uid"`
	Phase       events.Phase      `json:"phase"`
	Message     string            `json:"message"`
	Cause       events.Cause      `json:"cause"`
	FailedStep  string            `json:"failedStep"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	Parameters  map[string]string `json:"parameters"`
	Outputs     runOutputs        `json:"outputs"`
	StartedAt   time.Time         `json:"startedAt,omitzero"`
	FinishedAt  time.Time         `json:"finishedAt"`
	Retries     int               `json:"retries"`
}

type runOutputs struct {
	Parameters map[string]string          `json:"parameters"`
	Artifacts  map[string]events.Location `json:"artifacts"`
	Result     *string                    `json:"result"`
}

// EndOf is the event of a run whose history has been folded up to an end.
func EndOf(run *history.Workflow) (Event, error) {
	var header spec.Header
	_ = json.Unmarshal(run.Definition.Shown(), &header) // One that cannot be read ends without annotations.
	end := runEnd{
		Name: run.Stream.Name, UID: run.Stream.UID, Phase: run.Phase, Message: run.Message, Cause: run.Cause,
		Labels: spec.Union(run.Definition.Labels), Annotations: spec.Union(header.Metadata.Annotations),
		Parameters: valuesOf(slices.Concat(run.Definition.Arguments(), run.Parameters)), Outputs: outputsOf(run),
		StartedAt: run.StartedAt.UTC(), FinishedAt: run.FinishedAt.UTC(), Retries: run.Retries(),
	}
	if run.FailedStep != nil {
		end.FailedStep = run.FailedStep.Node
	}
	encoded, err := json.Marshal(end)
	if err != nil {
		return Event{}, err
	}
	return ReadEvent(run.Stream.Namespace, spec.EventRunEnded, nil, encoded)
}

// outputsOf gives the entrypoint's, and over them those that have a globalName.
func outputsOf(run *history.Workflow) runOutputs {
	var own events.Outputs
	if root := run.Root(); root != nil {
		own = root.Outputs
	}
	outputs := runOutputs{
		Parameters: valuesOf(slices.Concat(own.Parameters, run.Outputs)), Result: own.Result,
		Artifacts: map[string]events.Location{},
	}
	for _, artifact := range slices.Concat(own.Artifacts, run.OutputArtifacts) {
		outputs.Artifacts[artifact.Name] = artifact.Location
	}
	return outputs
}

func valuesOf(parameters []events.Parameter) map[string]string {
	values := make(map[string]string, len(parameters))
	for _, parameter := range parameters {
		values[parameter.Name] = parameter.Value
	}
	return values
}

// CycleError says that a binding has started nothing, since its chain would not end.
type CycleError struct{ Reason string }

func (e *CycleError) Error() string { return e.Reason }

// After gives the place in its chain of the workflow that a binding starts after a run, or a *CycleError.
func After(binding string, run *history.Workflow) (*events.After, error) {
	var earlier []string
	if run.After != nil {
		earlier = run.After.Bindings
	}
	chain := append(slices.Clone(earlier), binding)
	if at := slices.Index(earlier, binding); at >= 0 {
		return nil, &CycleError{fmt.Sprintf("it would be a cycle of bindings: %s", strings.Join(chain[at:], " -> "))}
	}
	if len(chain) > longestChain {
		return nil, &CycleError{fmt.Sprintf("a chain can pass through at most %d bindings", longestChain)}
	}
	ended := events.Run{Name: run.Stream.Name, UID: run.Stream.UID}
	return &events.After{Runs: []events.Predecessor{{Run: ended}}, Bindings: chain}, nil
}

// NextUID is that of the workflow that a binding starts after a run's latest end. So one that is started again, when
// the database has lost commits, adopts the pods that are left.
func NextUID(bindingUID string, run *history.Workflow) string {
	name := fmt.Appendf(nil, "wakeline:binding/%s/%s/%d", bindingUID, run.Stream.UID, len(run.EarlierRuns))
	return uuid.NewSHA1(uuid.NameSpaceURL, name).String()
}
