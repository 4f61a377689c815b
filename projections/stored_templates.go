package projections

import (
	"encoding/json"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
)

// storedTemplatesOf gives the templates that nodes have run from stored ones, under Argo's keys.
func storedTemplatesOf(s *history.Workflow) map[string]json.RawMessage {
	if len(s.Definition.Templates) == 0 {
		return nil
	}
	used := map[events.Origin]map[string]bool{}
	mergedFrom := s.Definition.MergedFrom()
	for _, n := range s.Nodes {
		origin := n.Origin
		if origin.Name == "" {
			origin = mergedFrom
		}
		if used[origin] == nil {
			used[origin] = map[string]bool{}
		}
		used[origin][n.Template] = true
	}
	stored := map[string]json.RawMessage{}
	for origin, names := range used {
		scope := "namespaced/"
		if origin.Kind == events.KindClusterTemplate {
			scope = "cluster/"
		}
		var pinned struct{ Templates []json.RawMessage }
		_ = json.Unmarshal(s.Definition.Templates[origin].Spec, &pinned) // The workflow's own are not among them.
		for _, template := range pinned.Templates {
			var named struct{ Name string }
			_ = json.Unmarshal(template, &named) // It has been validated.
			if names[named.Name] {
				stored[scope+origin.Name+"/"+named.Name] = template
			}
		}
	}
	return stored
}
