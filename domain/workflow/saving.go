package workflow

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// savings are what a pod is to save. They follow from the history, so its end finds the same as its start.
type savings struct {
	outputs []events.Artifact
	// logs are by container, and inOrder has them again after the outputs.
	logs    map[string]events.Artifact
	inOrder []events.Artifact
}

func (a *artifacts) savingsOf(n *Node) (plan savings, err error) {
	for _, declared := range n.routine.Outputs.Artifacts {
		where := field.NewPath("outputs", "artifacts").Child(declared.Name)
		declared, err = renderLeniently(a.scopes.ofNode(n, n.StartedAt, where.String()), declared, where)
		if err != nil {
			return plan, err
		}
		output := events.Artifact{
			Name: declared.Name, GlobalName: declared.GlobalName, Archive: declared.Archive, Path: declared.Path,
			Optional: declared.Optional, GC: a.gcOf(declared.ArtifactGC).Strategy,
		}
		output.Location, err = a.placeOutput(declared.Declared(), n, fileOf(declared))
		if err != nil {
			return plan, fmt.Errorf("%s: %w", where, err)
		}
		plan.outputs = append(plan.outputs, output)
	}
	plan.inOrder = slices.Clone(plan.outputs)
	if !a.run.archivesLogs(n.routine) {
		return plan, nil
	}
	plan.logs = map[string]events.Artifact{}
	for _, container := range a.scopes.stepContainers(n) {
		log := events.Artifact{
			Name: container + "-logs", Archive: &events.Archive{None: &struct{}{}}, GC: a.gcOf(nil).Strategy,
		}
		log.Location, err = a.placeOutput(events.Location{}, n, container+".log")
		if err != nil {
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
func (a *artifacts) savedArtifacts(n *Node, report protocol.Report) (saved []events.Artifact, problem string) {
	plan, err := a.savingsOf(n)
	if err != nil {
		return nil, err.Error()
	}
	for i, planned := range plan.inOrder {
		if at := slices.Index(report.Artifacts, planned.Name); at >= 0 {
			planned.Checksum = checksumAt(report, at)
			saved = append(saved, planned)
		} else if i < len(plan.outputs) && !planned.Optional {
			problem = cmp.Or(problem, fmt.Sprintf("outputs.artifacts.%s was not saved", planned.Name))
		}
	}
	return saved, problem
}

// checksumAt passes over what cannot be one, since the step could have written the report.
func checksumAt(report protocol.Report, at int) (checksum events.Checksum) {
	if at >= len(report.Checksums) || report.Checksums[at] == nil || report.Checksums[at].Size < 0 {
		return checksum
	}
	reported := report.Checksums[at]
	checksum.Size = new(reported.Size)
	if len(reported.SHA256) == sha256.Size {
		checksum.SHA256 = hex.EncodeToString(reported.SHA256)
	}
	return checksum
}

// reportedChecksum undoes checksumAt.
func reportedChecksum(checksum events.Checksum) *protocol.Checksum {
	if checksum.Size == nil {
		return nil
	}
	sum, _ := hex.DecodeString(checksum.SHA256) // Anything else shows as a difference.
	return &protocol.Checksum{Size: *checksum.Size, SHA256: sum}
}

// dataSource is what a data template lists.
func (a *artifacts) dataSource(n *Node, data *spec.Data) (events.Location, error) {
	if data == nil || data.Source.ArtifactPaths == nil {
		return events.Location{}, nil
	}
	declared := data.Source.ArtifactPaths.Declared()
	if !declared.IsZero() && !declared.IsKeyOnly() {
		return declared, nil
	}
	archive, err := a.archiveOf(n)
	return borrow(declared, archive), err
}
