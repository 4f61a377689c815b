package projections

import (
	"slices"
	"strconv"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Outputs are a node's outputs or inputs, or a workflow's global outputs.
type Outputs struct {
	Parameters []events.Parameter `json:"parameters,omitempty"`
	Artifacts  []Artifact         `json:"artifacts,omitempty"`
	Result     *string            `json:"result,omitempty"`
	ExitCode   string             `json:"exitCode,omitempty"`
}

// Artifact is in Argo's form, in which one of the folder store is a key with no bucket.
type Artifact struct {
	events.Artifact
	ArtifactGC *spec.ArtifactGC `json:"artifactGC,omitempty"`
	Deleted    bool             `json:"deleted,omitempty"`
}

func outputsOf(outputs events.Outputs, exitCode *int, deleted []string) *Outputs {
	if len(outputs.Parameters)+len(outputs.Artifacts) == 0 && outputs.Result == nil && exitCode == nil {
		return nil
	}
	shown := &Outputs{Parameters: withoutTags(outputs.Parameters), Result: outputs.Result}
	if exitCode != nil {
		shown.ExitCode = strconv.Itoa(*exitCode)
	}
	for _, stored := range outputs.Artifacts {
		artifact := Artifact{Artifact: stored, Deleted: slices.Contains(deleted, stored.Name)}
		artifact.Tags = nil
		if stored.Folder != nil {
			artifact.Location = events.BareKey(stored.Key())
		}
		if stored.GC != "" {
			artifact.GC, artifact.ArtifactGC = "", &spec.ArtifactGC{Strategy: stored.GC}
		}
		shown.Artifacts = append(shown.Artifacts, artifact)
	}
	return shown
}

// withoutTags gives parameters in Argo's form, which does not mark their tags.
func withoutTags(parameters []events.Parameter) []events.Parameter {
	plain := slices.Clone(parameters)
	for i := range plain {
		plain[i].Tags = nil
	}
	return plain
}

// RepositoryStatus is the repository that a workflow uses, and where that is defined.
type RepositoryStatus struct {
	spec.RepositoryRef
	Namespace          string          `json:"namespace,omitempty"`
	Default            bool            `json:"default,omitempty"`
	ArtifactRepository spec.Repository `json:"artifactRepository"`
}

func repositoryOf(repository events.Repository) *RepositoryStatus {
	if repository.IsZero() {
		return nil
	}
	return &RepositoryStatus{
		RepositoryRef: spec.RepositoryRef{ConfigMap: repository.ConfigMap, Key: repository.Key},
		Namespace:     repository.Namespace, Default: repository.ConfigMap == "",
		ArtifactRepository: spec.DeclareRepository(repository),
	}
}

// ArtifactGCStatus has the strategies for which a pod has been started, and whether each pod's result is known.
type ArtifactGCStatus struct {
	StrategiesProcessed map[string]bool `json:"strategiesProcessed,omitempty"`
	PodsRecouped        map[string]bool `json:"podsRecouped,omitempty"`
}

func artifactGCOf(s *history.Workflow) *ArtifactGCStatus {
	if len(s.Collectors) == 0 {
		return nil
	}
	status := &ArtifactGCStatus{StrategiesProcessed: map[string]bool{}, PodsRecouped: map[string]bool{}}
	for _, collector := range s.Collectors {
		status.PodsRecouped[collector.Pod] = collector.Ended
		for _, output := range collector.Outputs {
			if strategy := s.StrategyOf(output); strategy != "" {
				status.StrategiesProcessed[strategy] = true
			}
		}
	}
	return status
}
