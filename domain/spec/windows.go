package spec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// NotOnWindows follows the name of a field that a Windows step may not have.
const NotOnWindows = "not supported in a step that runs on Windows, " +
	"since it needs Wakeline's shim, which is built for Linux alone"

var osLabels = []string{corev1.LabelOSStable, "beta.kubernetes.io/os"}

// SelectsWindows reports whether a pod can be placed only on a Windows node.
func SelectsWindows(nodeSelector map[string]string, affinity *corev1.Affinity) bool {
	if slices.ContainsFunc(osLabels, func(label string) bool { return nodeSelector[label] == string(corev1.Windows) }) {
		return true
	}
	if affinity == nil || affinity.NodeAffinity == nil ||
		affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return false
	}
	asksForWindows := func(r corev1.NodeSelectorRequirement) bool {
		isOnlyWindows := r.Operator == corev1.NodeSelectorOpIn && slices.Equal(r.Values, []string{string(corev1.Windows)})
		return slices.Contains(osLabels, r.Key) && isOnlyWindows
	}
	allowsOthers := func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchExpressions, asksForWindows)
	}
	terms := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	return len(terms) > 0 && !slices.ContainsFunc(terms, allowsOthers)
}

// FieldThatNeedsShim names a field of the template that cannot be honoured without the shim, or gives "".
func (t *Template) FieldThatNeedsShim() string {
	switch {
	case t.RunsPod() && t.Container == nil:
		return t.types()[0]
	case len(t.Inputs.Artifacts) > 0:
		return "inputs.artifacts"
	case len(t.Outputs.Artifacts) > 0:
		return "outputs.artifacts"
	case slices.ContainsFunc(t.Outputs.Parameters.Parameters, func(p Parameter) bool { return p.ValueFrom != nil }):
		return "outputs.parameters"
	}
	return ""
}
