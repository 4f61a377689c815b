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
	// Inputs and Outputs are each a transfer.Plan, if the step has such artifacts.
	Inputs  json.RawMessage `json:"inputs,omitempty"`
	Outputs json.RawMessage `json:"outputs,omitempty"`
}

// Variable is one of a step's environment.
type Variable struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
}
