package spec

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// Merged is the spec that runs: this one, over the one that its workflowTemplateRef names, over the
// library's Defaults. It is s itself if there is neither.
func (s *WorkflowSpec) Merged(library Library) (merged *WorkflowSpec, err error) {
	var layers []*WorkflowSpec
	if ref := s.WorkflowTemplateRef; ref != nil {
		if library[ref.Origin()] == nil {
			return nil, fmt.Errorf("%s %q not found", ref.Origin().Kind, ref.Name)
		}
		for _, argument := range s.Arguments.Artifacts {
			if argument.rekeyed && library[ref.Origin()].Arguments.FindArtifact(argument.Name) == nil {
				return nil, fmt.Errorf("%s %q has no artifact %q among its arguments", ref.Origin().Kind, ref.Name,
					argument.Name)
			}
		}
		layers = append(layers, library[ref.Origin()])
	}
	if defaults := library[Defaults]; defaults != nil {
		layers = append(layers, defaults)
	}
	merged = s
	for _, base := range layers {
		merged, err = merged.over(base)
		if err != nil {
			return nil, err
		}
		merged.Suspend, merged.WorkflowTemplateRef = s.Suspend, s.WorkflowTemplateRef
	}
	return merged, nil
}

// over lays s over base, and changes neither.
func (s *WorkflowSpec) over(base *WorkflowSpec) (*WorkflowSpec, error) {
	settings := func(all WorkflowSpec) *WorkflowSpec {
		all.Templates, all.Handlers, all.Arguments = nil, Handlers{}, Parameters{}
		return &all
	}
	merged, err := overlay(settings(*base), settings(*s))
	if err != nil {
		return nil, err
	}
	merged.Handlers = s.Handlers.over(base.Handlers)
	merged.Templates, err = mergeNamed(s.Templates, base.Templates, func(t *Template) string { return t.Name }, overlay)
	if err != nil {
		return nil, err
	}
	arguments := &merged.Arguments
	arguments.Parameters, err = mergeNamed(s.Arguments.Parameters, base.Arguments.Parameters,
		func(p *Parameter) string { return p.Name }, overlayParameter)
	if err != nil {
		return nil, err
	}
	arguments.Artifacts, err = mergeNamed(s.Arguments.Artifacts, base.Arguments.Artifacts,
		func(a *Artifact) string { return a.Name }, overlayArtifact)
	return merged, err
}

// over replaces hooks whole. The exit handler has two spellings, and h's wins in either.
func (h Handlers) over(base Handlers) Handlers {
	merged := Handlers{Hooks: map[string]Hook{}, OnExit: base.OnExit}
	maps.Copy(merged.Hooks, base.Hooks)
	if _, declared := h.Hooks[ExitHook]; declared || h.OnExit != "" {
		delete(merged.Hooks, ExitHook)
		merged.OnExit = h.OnExit
	}
	maps.Copy(merged.Hooks, h.Hooks)
	return merged
}

// mergeNamed keeps own's elements in their places, so that faults have the paths that their author
// knows, and puts base's others after them.
func mergeNamed[T any](own, base []T, nameOf func(*T) string, merge func(base, over *T) (*T, error)) ([]T, error) {
	merged, places := slices.Clone(own), make(map[string]int, len(own))
	for i := range own {
		places[nameOf(&own[i])] = i
	}
	for i := range base {
		place, shared := places[nameOf(&base[i])]
		if !shared {
			merged = append(merged, base[i])
			continue
		}
		both, err := merge(&base[i], &own[place])
		if err != nil {
			return nil, err
		}
		merged[place] = *both
	}
	return merged, nil
}

// overlayParameter replaces the source whole, or a template's value would outrank a workflow's ConfigMap.
func overlayParameter(base, over *Parameter) (*Parameter, error) {
	merged, err := overlay(base, over)
	if err == nil && (over.Value != nil || over.ValueFrom != nil) {
		merged.Value, merged.ValueFrom = over.Value, over.ValueFrom
	}
	return merged, err
}

// overlayArtifact replaces the location whole, so that one store's credentials never go to another.
// A bare key stays in base's bucket, as in Argo.
func overlayArtifact(base, over *Artifact) (*Artifact, error) {
	merged, err := overlay(base, over)
	switch {
	case err != nil || over.Declared().IsZero():
	case base.Declared().InBucket() && over.Declared().IsBareKey():
		merged.Location = declare(base.Declared().WithKey(over.Declared().Key()))
	case over.rekeyed && !base.Declared().IsZero():
		err = fmt.Errorf("artifact %q is not in a bucket, so it cannot be given another key", over.Name)
	default:
		merged.Location = over.Location
	}
	return merged, err
}

// overlay merges as Kubernetes does: maps by key, and lists by the key that their type declares.
func overlay[T any](base, over *T) (*T, error) {
	merged := new(T)
	patched, err := strategicpatch.StrategicMergePatch([]byte(compactJSON(base)), []byte(compactJSON(over)), merged)
	if err != nil {
		return nil, fmt.Errorf("merge: %w", err)
	}
	return merged, json.Unmarshal(patched, merged)
}
