package projections

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"sigs.k8s.io/yaml"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// DiffAsYAML gives the lines of a unified diff of two JSON documents, without file names. It is empty if they are alike.
func DiffAsYAML(before, after json.RawMessage) []string {
	asYAML := func(document json.RawMessage) string {
		if document == nil {
			return ""
		}
		text, _ := yaml.JSONToYAML(document) // Both have been stored as JSON.
		return string(text)
	}
	const fileNames = 2
	lines := strings.Split(strings.TrimSuffix(udiff.Unified("before", "after", asYAML(before), asYAML(after)), "\n"), "\n")
	return lines[min(len(lines), fileNames):]
}

// TemplateChanges are how today's stored templates differ from those that a workflow has pinned.
type TemplateChanges struct {
	Changes []TemplateChange `json:"changes"`
	// Digest stands for today's. A retry that is given it is refused once they have changed again.
	Digest string `json:"digest"`
}

// TemplateChange is one stored template's, or with the kind workflowDefaults the operator's.
type TemplateChange struct {
	Kind events.Kind `json:"kind"`
	Name string      `json:"name,omitempty"`
	// FromVersion is 0 if the workflow has not used it, or has used another of its name.
	FromVersion int `json:"fromVersion,omitempty"`
	ToVersion   int `json:"toVersion,omitempty"`
	// Diff is a unified diff of its spec, as YAML.
	Diff []string `json:"diff"`
}

// TemplateChangesOf shows the template that workflowTemplateRef names as it runs: with the manifest and the defaults.
func TemplateChangesOf(pinned history.Definition, today *events.Redefinition) TemplateChanges {
	digest := sha256.Sum256(encode(today))
	found := TemplateChanges{Changes: []TemplateChange{}, Digest: hex.EncodeToString(digest[:12])}
	note := func(change TemplateChange, before, after json.RawMessage) {
		change.Diff = DiffAsYAML(before, after)
		if len(change.Diff) > 0 {
			found.Changes = append(found.Changes, change)
		}
	}
	redefined := history.Definition{Manifest: pinned.Manifest, MergedSpec: today.MergedSpec}
	for _, stored := range today.Templates {
		origin := events.Origin{Kind: stored.Kind, Name: stored.Name}
		old, change := pinned.Templates[origin], TemplateChange{Kind: stored.Kind, Name: stored.Name, ToVersion: stored.Version}
		if old.UID == stored.UID {
			change.FromVersion = old.Version
		}
		if origin == pinned.MergedFrom() {
			note(change, pinned.Spec(), redefined.Spec())
		} else {
			note(change, old.Spec, stored.Spec)
		}
	}
	if pinned.MergedFrom() == (events.Origin{}) {
		note(TemplateChange{Kind: spec.Defaults.Kind}, pinned.Spec(), redefined.Spec())
	}
	return found
}

// PinnedTemplates are a workflow's, in the order of their names.
func PinnedTemplates(w *history.Workflow) []events.PinnedTemplate {
	return slices.SortedFunc(maps.Values(w.Definition.Templates), func(a, b events.PinnedTemplate) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}

// Title names the template and its versions.
func (c TemplateChange) Title() string {
	switch {
	case c.Name == "":
		return "The operator's defaults"
	case c.FromVersion == 0:
		return fmt.Sprintf("%s %s, version %d, which the workflow has not used", c.Kind, c.Name, c.ToVersion)
	}
	return fmt.Sprintf("%s %s, from version %d to %d", c.Kind, c.Name, c.FromVersion, c.ToVersion)
}
