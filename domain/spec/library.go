package spec

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// Library holds the stored specs that a workflow refers to. A nil entry is known not to exist; one
// that is not there has not been looked up.
type Library map[events.Origin]*WorkflowSpec

// Defaults is where a Library has the operator's workflowDefaults, if there are any.
var Defaults = events.Origin{Kind: "workflowDefaults"}

// Pins are stored specs as they were when they were looked up.
type Pins struct {
	Library Library
	Pinned  []events.PinnedTemplate
}

// Pin gathers the stored specs that s and the Defaults in known refer to, directly or through others.
// Those that known holds are not looked up. find gives nil for one that does not exist.
func Pin(s *WorkflowSpec, known Library, find func(events.Origin) (*events.PinnedTemplate, error)) (Pins, error) {
	pins := Pins{Library: Library{}}
	maps.Copy(pins.Library, known)
	wanted := s.References()
	if defaults := known[Defaults]; defaults != nil {
		wanted = append(wanted, defaults.References()...)
	}
	for ; len(wanted) > 0; wanted = wanted[1:] {
		if _, lookedUp := pins.Library[wanted[0]]; lookedUp {
			continue
		}
		pinned, err := find(wanted[0])
		pins.Library[wanted[0]] = nil
		if err != nil {
			return pins, err
		} else if pinned == nil {
			continue
		}
		stored := &WorkflowSpec{}
		if err := json.Unmarshal(pinned.Spec, stored); err != nil {
			return pins, fmt.Errorf("read %s %q: %w", pinned.Kind, pinned.Name, err)
		}
		pins.Library[wanted[0]], pins.Pinned = stored, append(pins.Pinned, *pinned)
		wanted = append(wanted, stored.References()...)
	}
	return pins, nil
}

func originOf(name string, clusterScope bool) events.Origin {
	if clusterScope {
		return events.Origin{Kind: events.KindClusterTemplate, Name: name}
	}
	return events.Origin{Kind: events.KindTemplate, Name: name}
}

// Origin is the stored spec that the reference names.
func (r *TemplateRef) Origin() events.Origin { return originOf(r.Name, r.ClusterScope) }

// Origin is the stored spec that the reference names.
func (r *WorkflowTemplateRef) Origin() events.Origin { return originOf(r.Name, r.ClusterScope) }

// References lists the stored specs that a spec names outright, without tags.
func (s *WorkflowSpec) References() []events.Origin {
	var origins []events.Origin
	if s.WorkflowTemplateRef != nil {
		origins = append(origins, s.WorkflowTemplateRef.Origin())
	}
	add := func(ref *TemplateRef) {
		if ref != nil && !expression.HasTags(ref.Name) && !slices.Contains(origins, ref.Origin()) {
			origins = append(origins, ref.Origin())
		}
	}
	addHooks := func(handlers Handlers) {
		for _, name := range handlers.HookNames() {
			add(handlers.Hook(name).TemplateRef)
		}
	}
	addHooks(s.Handlers)
	s.eachTemplate(func(calls []*Call) {
		for _, call := range calls {
			add(call.TemplateRef)
			addHooks(call.Handlers)
		}
	})
	return origins
}

// eachTemplate visits the spec's templates, inline ones too.
func (s *WorkflowSpec) eachTemplate(visit func(calls []*Call)) {
	var descend func(*Template)
	descend = func(template *Template) {
		calls := callsOf(template)
		visit(calls)
		for _, call := range calls {
			if call.Inline != nil {
				descend(call.Inline)
			}
		}
	}
	for i := range s.Templates {
		descend(&s.Templates[i])
	}
}
