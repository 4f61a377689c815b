// Package history folds a workflow's events into what happened: its tree, phases, edges, inputs and outputs, progress
// and earlier runs.
//
// The fold holds no rule, and understands no manifest, so a finished run reads the same whatever the rules become.
// It cannot fail either. An event that cannot be read, or that does not fit those before it, is noted as the Fault,
// and from then on only the events that end or remove a workflow are heeded.
//
// Exported fields are for reading. Only Apply changes them.
package history
