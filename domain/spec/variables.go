package spec

import "strings"

// Variable is a name that a tag or an expression can read. A part in capitals stands for a name of the author's.
type Variable struct{ Name, Meaning string }

// VariableGroup is the variables that exist in one sort of place.
type VariableGroup struct {
	Where     string
	Variables []Variable
}

// Variables are those of workflows and crons. Validation goes by those of the workflow and of a step.
var Variables = []VariableGroup{
	{"Everywhere in a workflow", []Variable{
		{"workflow.name", "The workflow's name."},
		{"workflow.namespace", "Its namespace."},
		{"workflow.uid", "An ID that no other workflow has."},
		{"workflow.serviceAccountName", "Its `spec.serviceAccountName`."},
		{"workflow.mainEntrypoint", "Its `spec.entrypoint`."},
		{"workflow.priority", "Its `spec.priority`, if it has one."},
		{"workflow.duration", "The seconds since it started."},
		{"workflow.scheduledTime", "For a cron's run, the time of its tick, in UTC."},
		{"workflow.status", "Its phase. In the exit handler that is `Succeeded`, `Failed` or `Error`."},
		{"workflow.failures", "The nodes that have failed, as JSON."},
		{"workflow.creationTimestamp", "When it was submitted, in RFC 3339."},
		{"workflow.creationTimestamp.FORMAT", "A part of that time, by a letter of strftime, such as `Y`, `m`, `d` or `s`."},
		{"workflow.labels.KEY", "One of its labels. `workflow.labels.json` has them all."},
		{"workflow.annotations.KEY", "One of its annotations. `workflow.annotations.json` has them all."},
		{"workflow.outputs.parameters.NAME", "An output parameter that has this `globalName`."},
		{"workflow.outputs.artifacts.NAME", "An output artifact that has this `globalName`."},
		{"workflow.parameters.NAME", "One of its arguments. `workflow.parameters.json` has them all."},
	}},
	{"In a template", []Variable{
		{"inputs.parameters.NAME", "An input parameter. `inputs.parameters` has them all, as JSON."},
		{"inputs.artifacts.NAME", "An input artifact, to pass on with `from`."},
		{"node.name", "The full name of this call of the template."},
		{"steps.name", "The name of the step that called it. A task gives `tasks.name`."},
	}},
	{"In a template that runs a pod", []Variable{
		{"pod.name", "The pod's name."},
		{"inputs.artifacts.NAME.path", "Where an input artifact is put."},
		{"outputs.artifacts.NAME.path", "Where an output artifact is read from."},
		{"outputs.parameters.NAME.path", "Where an output parameter is read from."},
	}},
	{"In a template that has a retry strategy", []Variable{
		{"retries", "The number of the attempt, from 0, as text."},
		{"lastRetry.exitCode", "The exit code of the attempt before."},
		{"lastRetry.status", "Its phase."},
		{"lastRetry.duration", "How many seconds it took."},
		{"lastRetry.message", "Why it failed."},
	}},
	{"In steps, of an earlier step; in a DAG, with `tasks.TASK`, of a task that is depended on", []Variable{
		{"steps.STEP.id", "The ID of its node."},
		{"steps.STEP.ip", "A daemon's address."},
		{"steps.STEP.status", "Its phase."},
		{"steps.STEP.exitCode", "Its command's exit code."},
		{"steps.STEP.startedAt", "When it started."},
		{"steps.STEP.finishedAt", "When it ended."},
		{"steps.STEP.hostNodeName", "The machine that it ran on."},
		{"steps.STEP.outputs.result", "What it printed. A loop gives a JSON list."},
		{"steps.STEP.outputs.parameters", "Of a loop, each item's output parameters, as a JSON list."},
		{"steps.STEP.outputs.parameters.NAME", "An output parameter. A loop gives a JSON list."},
		{"steps.STEP.outputs.artifacts.NAME", "An output artifact, to pass on with `from`."},
	}},
	{"In a step that loops", []Variable{
		{"item", "The item."},
		{"item.KEY", "A field of an item that is an object."},
	}},
	{"In a metric", []Variable{
		{"status", "The phase of the workflow or the step."},
		{"duration", "How many seconds it took."},
		{"resourcesDuration.RESOURCE", "Its `resourcesDuration` of `cpu`, `memory` or another resource."},
		{"exitCode", "A step's exit code."},
		{"outputs.result", "What a step printed."},
		{"outputs.parameters.NAME", "A step's output parameter."},
	}},
	{"In a cron's `when` and `stopStrategy`", []Variable{
		{"cronworkflow.name", "The cron's name."},
		{"cronworkflow.namespace", "Its namespace."},
		{"cronworkflow.succeeded", "How many of its runs have succeeded."},
		{"cronworkflow.failed", "How many have failed."},
		{"cronworkflow.lastScheduledTime", "The time of the last tick that ran, or `nil`."},
		{"cronworkflow.labels.KEY", "One of its labels. `cronworkflow.labels.json` has them all."},
		{"cronworkflow.annotations.KEY", "One of its annotations. `cronworkflow.annotations.json` has them all."},
	}},
}

// variablesUnder gives the rest of each name that starts with the prefix.
func variablesUnder(prefix string) (members []string) {
	for _, group := range Variables {
		for _, variable := range group.Variables {
			if member, isUnder := strings.CutPrefix(variable.Name, prefix); isUnder {
				members = append(members, member)
			}
		}
	}
	return members
}
