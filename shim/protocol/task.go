package protocol

import "encoding/json"

// Task is all that a step's own pod would have beyond its worker's.
type Task struct {
	// Command has the arguments too. Like the values of Variables, it is as the kubelet would get it: the worker
	// expands $(NAME) and $$.
	Command []string `json:"command,omitempty"`
	// Variables are set in order, over the worker's own.
	Variables []Variable `json:"variables,omitempty"`
	// Script, if the step has one, is to be written to ScriptPath.
	Script       *string      `json:"script,omitempty"`
	Instructions Instructions `json:"instructions"`
	// ActiveSeconds, unless it is zero, is when the worker stops the step by itself.
	ActiveSeconds int64 `json:"activeSeconds,omitempty"`

	// Action is a pod.Action, in place of a command.
	Action json.RawMessage `json:"action,omitempty"`
	// Inputs and Outputs are each a transfer.Plan, if the step has such artifacts. Their paths are those that the step
	// sees, and archived logs are among the Outputs. Instructions need no Saving, Adopt, UploadURL or MessageBytes.
	Inputs  json.RawMessage `json:"inputs,omitempty"`
	Outputs json.RawMessage `json:"outputs,omitempty"`
}

// Variable is one of a step's environment.
type Variable struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
}

// Container is what a worker cannot see of the container that its steps run in.
type Container struct {
	// MessagePath is its termination message, unless that is the kubelet's default.
	MessagePath string `json:"messagePath,omitempty"`
	// EmptyDirs are the mount paths of its emptyDirs. The worker clears files there and on the container's own file
	// system, and on no other mount.
	EmptyDirs []string `json:"emptyDirs,omitempty"`
	// Declared names the variables of its env, and DeclaredPrefixes has the prefix of each envFrom, even an empty one.
	// The kubelet expands $(NAME) for those and for Services', but not for the image's.
	Declared         []string `json:"declared,omitempty"`
	DeclaredPrefixes []string `json:"declaredPrefixes,omitempty"`
	// HasMover says that the pod has a container that runs `wakeline-artifacts serve`, as tasks with Inputs or Outputs
	// need. That container is the step's user, has the stores' Secrets and no plan or instructions, and shares
	// WorkFolder with this one, but no other volume. It exits with 0 when the worker has gone.
	HasMover bool `json:"hasMover,omitempty"`
}

// ScratchVariable names one more mount that is the container's own. The local runner sets it, since its /tmp is one.
const ScratchVariable = "WAKELINE_SCRATCH"
