package workflow

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// artifacts says where artifacts are read from and written to.
type artifacts struct {
	run     *facts
	journal *journal
	scopes  *scopes
	lookups *lookups
}

// artifactValue is an artifact as a variable. Only a variable can be one, so no step's text can pose as a location.
type artifactValue struct{ events.Artifact }

// String leaves out the checksum, which Argo's form does not have.
func (v artifactValue) String() string {
	v.Checksum = events.Checksum{}
	return string(must(json.Marshal(v.Artifact)))
}

func addArtifactVariables(variables expression.Variables, prefix string, artifacts []events.Artifact) {
	for _, artifact := range artifacts {
		variables[prefix+artifact.Name] = expression.Constant(artifactValue{artifact})
	}
}

func artifactsByName(artifacts []events.Artifact) map[string]events.Artifact {
	named := make(map[string]events.Artifact, len(artifacts))
	for _, artifact := range artifacts {
		named[artifact.Name] = artifact
	}
	return named
}

// referredArtifact follows from or fromExpression.
func referredArtifact(declared spec.Artifact, scope *expression.Scope) (events.Artifact, error) {
	var value any
	reference := strings.TrimSpace(declared.From)
	if inside, braced := strings.CutPrefix(reference, "{{"); braced {
		reference = strings.TrimSuffix(inside, "}}")
	}
	reference, isExpression := strings.CutPrefix(strings.TrimSpace(reference), "=")
	text, err := scope.Render(cmp.Or(declared.FromExpression, reference), expression.Arguments)
	if err == nil && (isExpression || declared.FromExpression != "") {
		value, err = scope.Evaluate(text)
	} else if err == nil {
		value, _ = scope.Lookup(text)
	}
	switch referred, isArtifact := value.(artifactValue); {
	case isArtifact:
		return events.Artifact{
			Location: referred.Location, Archive: referred.Archive, Tags: referred.Tags, Checksum: referred.Checksum,
		}, nil
	case err == nil && (value == nil || value == ""):
		err = expression.ErrAbsent
	case err == nil:
		err = errors.New("it is not an artifact")
	}
	return events.Artifact{}, fmt.Errorf("%s: %w", expression.Abbreviate(cmp.Or(text, reference)), err)
}

// sourceOf gives the bytes that an argument, an input or the output of steps stands for: a location and how it is packed.
func (a *artifacts) sourceOf(
	declared spec.Artifact, scope *expression.Scope, reader, waiter *Node,
) (source events.Artifact, err error) {
	if own := declared.Location; declared.From != "" || declared.FromExpression != "" {
		source, err = referredArtifact(declared, scope)
	} else {
		own, source.Tags, err = resolveLocation(own, expression.Written, scope, reader)
		if err != nil {
			return source, err
		}
		// An empty key would otherwise stand for the whole bucket.
		if own.NamesNothing() && (!own.Declared().InBucket() || declared.SubPath == "") {
			return source, errNotSupplied
		}
		source.Location, err = a.locate(own.Declared(), reader, waiter)
	}
	if err != nil {
		return source, err
	} else if source.IsZero() {
		return source, errNotSupplied
	}
	source.Name, source.Optional = declared.Name, declared.Optional
	source.Archive = cmp.Or(declared.Archive, source.Archive)
	return within(source, declared.SubPath, scope)
}

// resolveLocation also gives the tags that are left. reader is the node that loads the artifact or hands it on, or nil
// for an argument.
func resolveLocation[T any](
	location T, read func(string) expression.Text, scope *expression.Scope, reader *Node,
) (resolved T, tags []string, err error) {
	var texts []expression.Text
	resolved = expression.MapStrings(location, nil, func(path *field.Path, written string) string {
		text, failure := scope.Defer(read(written), expression.Lenient, leftByNode(reader, scope))
		if failure != nil {
			err = cmp.Or[error](err, &expression.FieldError{Path: path, Err: failure})
		}
		texts = append(texts, text)
		return text.String()
	})
	return resolved, expression.DistinctTags(texts...), err
}

// receiveArtifact takes an argument for an input. A Retry node has narrowed it for its attempts.
func receiveArtifact(
	given events.Artifact, input spec.Artifact, scope *expression.Scope, n *Node,
) (events.Artifact, error) {
	if tags := given.Tags; len(tags) > 0 {
		var err error
		marked := func(text string) expression.Text { return expression.Marked(text, tags) }
		given.Location, given.Tags, err = resolveLocation(given.Location, marked, scope, n)
		if err != nil {
			return given, err
		}
	}
	if n.IsAttempt() {
		return given, nil
	}
	return within(given, input.SubPath, scope)
}

// within narrows an artifact that was saved file by file.
func within(source events.Artifact, subPath string, scope *expression.Scope) (events.Artifact, error) {
	subPath, err := scope.Render(subPath, expression.Arguments)
	switch {
	case err != nil || subPath == "":
		return source, err
	case slices.Contains(strings.Split(subPath, "/"), ".."):
		return source, fmt.Errorf("subPath: %q leaves the artifact", expression.Abbreviate(subPath))
	case source.HTTP != nil:
		under := *source.HTTP
		under.URL = strings.TrimSuffix(under.URL, "/") + "/" + strings.TrimPrefix(subPath, "/")
		source.HTTP = &under
	case !source.HasKeys():
		return source, errors.New("subPath: needs an artifact that has a key")
	}
	source.Location, source.Checksum = source.WithKey(path.Join(source.Key(), subPath)), events.Checksum{}
	return source, nil
}

// resolve leaves out an argument whose step did not produce it, if the callee can do without.
func (a *artifacts) resolve(
	declared []spec.Artifact, callee *spec.Routine, scope *expression.Scope, waiter *Node,
) (map[string]events.Artifact, error) {
	var resolved []events.Artifact
	for _, argument := range declared {
		input := callee.Inputs.FindArtifact(argument.Name)
		if input == nil {
			continue
		}
		source, err := a.sourceOf(argument, scope, nil, waiter)
		isAbsent := errors.Is(err, expression.ErrAbsent) || errors.Is(err, errNotSupplied)
		switch {
		case err == nil:
			resolved = append(resolved, source)
		case isAbsent && argument.Optional:
			resolved = append(resolved, events.Artifact{Name: argument.Name, Optional: true})
		case !isAbsent || (!input.Optional && input.Declared().IsZero()):
			return nil, fmt.Errorf("arguments.artifacts.%s: %w", argument.Name, err)
		}
	}
	return artifactsByName(resolved), nil
}

// bind gives a drafted node its input artifacts. An argument brings the bytes, and the input says where they go.
func (a *artifacts) bind(n *Node, arguments map[string]events.Artifact) error {
	for _, input := range n.routine.Inputs.Artifacts {
		scope := a.scopes.ofNode(n, a.journal.now, "artifacts."+input.Name)
		bound, err := arguments[input.Name], error(nil)
		switch {
		case bound.IsZero() && input.Declared().IsZero() && (input.Optional || bound.Optional || n.IsAttempt()):
			continue
		case bound.IsZero():
			bound, err = a.sourceOf(input, scope, n, n.asker().owner)
		default:
			bound, err = receiveArtifact(bound, input, scope, n)
		}
		if err == nil {
			bound.Path, err = scope.Render(input.Path, expression.Lenient)
		}
		switch {
		case errors.Is(err, errNotSupplied) && (input.Optional || arguments[input.Name].Optional):
			continue
		case errors.Is(err, errNotSupplied):
			return fmt.Errorf("inputs.artifacts.%s %w", input.Name, err)
		case err != nil:
			return fmt.Errorf("inputs.artifacts.%s: %w", input.Name, err)
		}
		bound.Checksum = events.Checksum{} // The store may have other bytes by now, and a load does not check.
		bound.Mode, bound.RecurseMode = input.Mode, input.RecurseMode
		bound.Optional, bound.Archive = bound.Optional || input.Optional, cmp.Or(bound.Archive, input.Archive)
		n.InputArtifacts = append(n.InputArtifacts, bound)
	}
	return nil
}

// passOn gives the output artifacts of steps or a DAG, and the fault of the first that it leaves out. One
// whose step did not produce it is just absent too.
func (a *artifacts) passOn(n *Node) (outputs []events.Artifact, first error) {
	for _, declared := range n.routine.Outputs.Artifacts {
		scope := a.scopes.ofNode(n, a.journal.now, "outputs."+declared.Name, a.scopes.callsOf(n, nil))
		source, err := a.sourceOf(declared, scope, n, n)
		if errors.Is(err, expression.ErrAbsent) || (err != nil && declared.Optional) {
			continue
		} else if err != nil {
			first = cmp.Or(first, fmt.Errorf("outputs.artifacts.%s: %w", declared.Name, err))
			continue
		}
		source.Tags = nil
		source.GlobalName, _ = scope.Render(declared.GlobalName, expression.Lenient)
		outputs = append(outputs, source)
	}
	return outputs, first
}

// gcOf lays an artifact's own settings over the workflow's. Its strategy is empty for never.
func (a *artifacts) gcOf(own *spec.ArtifactGC) spec.WorkflowArtifactGC {
	gc := *cmp.Or(a.run.Program.Spec.ArtifactGC, &spec.WorkflowArtifactGC{})
	if own != nil {
		gc.Strategy = cmp.Or(own.Strategy, gc.Strategy)
		gc.ServiceAccountName = cmp.Or(own.ServiceAccountName, gc.ServiceAccountName)
		gc.PodMetadata.Labels = spec.Union(gc.PodMetadata.Labels, own.PodMetadata.Labels)
		gc.PodMetadata.Annotations = spec.Union(gc.PodMetadata.Annotations, own.PodMetadata.Annotations)
	}
	if gc.Strategy == spec.Never {
		gc.Strategy = ""
	}
	return gc
}
