package workflow

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// savings are what a pod is to save. They follow from the history, so its end finds the same as its start.
type savings struct {
	outputs []events.Artifact
	// logs are by container, and inOrder has them again after the outputs.
	logs    map[string]events.Artifact
	inOrder []events.Artifact
}

func (s *State) archivesLogs(routine *spec.Routine) bool {
	asked := cmp.Or(cmp.Or(routine.ArchiveLocation, &spec.Location{}).ArchiveLogs, s.Program.Spec.ArchiveLogs, new(false))
	return routine.RunsPod() && routine.HTTP == nil && (*asked || s.Repository.ArchiveLogs)
}

// needsRepository reports whether a routine may borrow a location at a time when it can no longer wait for one.
func (s *State) needsRepository(routine *spec.Routine) bool {
	return routine.Data != nil || s.archivesLogs(routine) ||
		slices.ContainsFunc(routine.Outputs.Artifacts, func(a spec.Artifact) bool { return routine.RunsPod() || a.S3 != nil })
}

func (s *State) savingsOf(n *Node) (plan savings, err error) {
	for _, declared := range n.routine.Outputs.Artifacts {
		where := field.NewPath("outputs", "artifacts").Child(declared.Name)
		if declared, err = expression.RenderFields(s.nodeScope(n, n.StartedAt, where.String()), declared, where, expression.Lenient); err != nil {
			return plan, err
		}
		output := events.Artifact{
			Name: declared.Name, GlobalName: declared.GlobalName, Archive: declared.Archive, Path: declared.Path,
			Optional: declared.Optional, GC: s.gcOf(declared.ArtifactGC).Strategy,
		}
		if output.Location, err = s.placeOutput(declared.Declared(), n, fileOf(declared)); err != nil {
			return plan, fmt.Errorf("%s: %w", where, err)
		}
		plan.outputs = append(plan.outputs, output)
	}
	plan.inOrder = slices.Clone(plan.outputs)
	if !s.archivesLogs(n.routine) {
		return plan, nil
	}
	plan.logs = map[string]events.Artifact{}
	for _, container := range s.stepContainers(n) {
		log := events.Artifact{Name: container + "-logs", Archive: &events.Archive{None: &struct{}{}}, GC: s.gcOf(nil).Strategy}
		if log.Location, err = s.placeOutput(events.Location{}, n, container+".log"); err != nil {
			return plan, fmt.Errorf("archiveLogs: %w", err)
		}
		plan.logs[container], plan.inOrder = log, append(plan.inOrder, log)
	}
	return plan, nil
}

func fileOf(output spec.Artifact) string {
	switch archive := cmp.Or(output.Archive, &events.Archive{}); {
	case archive.None != nil:
		return path.Base(output.Path)
	case archive.Zip != nil:
		return output.Name + ".zip"
	}
	return output.Name + ".tgz"
}

// savedArtifacts keeps those that a report names, and says which required one it does not.
func (s *State) savedArtifacts(n *Node, reported []string) (saved []events.Artifact, problem string) {
	plan, err := s.savingsOf(n)
	if err != nil {
		return nil, err.Error()
	}
	for i, planned := range plan.inOrder {
		if slices.Contains(reported, planned.Name) {
			saved = append(saved, planned)
		} else if i < len(plan.outputs) && !planned.Optional {
			problem = cmp.Or(problem, fmt.Sprintf("outputs.artifacts.%s was not saved", planned.Name))
		}
	}
	return saved, problem
}

// dataSource is what a data template lists.
func (s *State) dataSource(n *Node, data *spec.Data) (events.Location, error) {
	if data == nil || data.Source.ArtifactPaths == nil {
		return events.Location{}, nil
	}
	declared := data.Source.ArtifactPaths.Declared()
	if !declared.IsZero() && !isKeyOnly(declared) {
		return declared, nil
	}
	archive, err := s.archiveOf(n)
	return borrow(declared, archive), err
}
