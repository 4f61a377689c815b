package workflow

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

const (
	defaultRepositories         = "artifact-repositories"
	annotationDefaultRepository = "workflows.argoproj.io/default-artifact-repository"
)

var (
	repositoryEffect = Effect{Kind: EffectReadRepository}
	errNoRepository  = errors.New("there is no artifact repository: " +
		"give a full location, or configure one in the ConfigMap " + defaultRepositories)
)

// ReadRepository gives the fact that its Answer makes. Ref is nil for the namespace's default.
type ReadRepository struct {
	Namespace string
	Ref       *spec.RepositoryRef
}

// ConfigMap is the name of the one to look for.
func (e ReadRepository) ConfigMap() string {
	return cmp.Or(cmp.Or(e.Ref, &spec.RepositoryRef{}).ConfigMap, defaultRepositories)
}

// Answer gives the event for what was found. found is nil if there is no such ConfigMap.
func (e ReadRepository) Answer(found *corev1.ConfigMap, operators events.Repository) events.RepositoryRead {
	var key string
	if found != nil {
		key = cmp.Or(cmp.Or(e.Ref, &spec.RepositoryRef{}).Key, found.Annotations[annotationDefaultRepository])
	}
	switch {
	case key == "" && e.Ref == nil:
		return events.RepositoryRead{Repository: operators}
	case found == nil:
		return events.RepositoryRead{Problem: fmt.Sprintf("there is no ConfigMap %q", e.ConfigMap())}
	case found.Data[key] == "":
		return events.RepositoryRead{Problem: fmt.Sprintf("ConfigMap %q has no key %q", found.Name, key)}
	}
	declared, err := spec.ReadRepository([]byte(found.Data[key]))
	if err != nil {
		// What is wrong would quote a ConfigMap that the submitter may have no right to read.
		problem := fmt.Sprintf("key %q of ConfigMap %q is not an artifact repository", key, found.Name)
		if found.Name == defaultRepositories {
			problem += ": " + expression.Abbreviate(err.Error())
		}
		return events.RepositoryRead{Problem: problem}
	}
	repository := declared.Resolved()
	repository.Namespace, repository.ConfigMap, repository.Key = found.Namespace, found.Name, key
	return events.RepositoryRead{Repository: repository}
}

// archiveOf gives the location that a node's key-only artifacts borrow. Its key is the folder for its outputs.
func (a *artifacts) archiveOf(n *Node) (events.Location, error) {
	var own events.Location
	scope, err := a.scopes.ofWorkflow(a.run.StartedAt), error(nil)
	if n != nil {
		scope = a.scopes.ofNode(n, n.StartedAt, "archive")
		if declared := n.routine.ArchiveLocation; declared != nil {
			own, err = renderLeniently(scope, declared.Declared(), field.NewPath("archiveLocation"))
		}
	}
	folder, formatErr := scope.Render(cmp.Or(a.run.Repository.KeyFormat, spec.DefaultKeyFormat), expression.Lenient)
	switch read := a.lookups.repository; {
	case err != nil || formatErr != nil:
		return own, cmp.Or(err, formatErr)
	case own.IsZero() || own.IsKeyOnly():
		if read != nil && read.Problem != "" {
			return own, errors.New("the artifact repository: " + read.Problem)
		} else if a.run.Repository.IsZero() {
			return own, errNoRepository
		}
		own = borrow(own, a.run.Repository.Location)
	}
	return own.WithKey(cmp.Or(own.Key(), folder)), nil
}

// borrow fills in from a store what a location leaves out, but for the key. Of another kind of store, only the key counts.
func borrow(location, store events.Location) events.Location {
	if !location.InBucket() || location.Bucket().Store != store.Bucket().Store {
		return store.WithKey(location.Key())
	}
	merged := mustDecode[events.Location](must(json.Marshal(store.WithKey(""))))
	return *must(merged, json.Unmarshal(must(json.Marshal(location)), merged))
}

// locate completes a location that is read. n is the node that reads it, or nil for an argument.
func (a *artifacts) locate(location events.Location, n, waiter *Node) (events.Location, error) {
	if !location.IsKeyOnly() {
		return location, nil
	}
	if err := a.lookups.awaitRepository(waiter); err != nil {
		return location, err
	}
	archive, err := a.archiveOf(n)
	return borrow(location, archive), err
}

// placeOutput completes a location that is written. Without a key, it is file in the node's own folder.
func (a *artifacts) placeOutput(location events.Location, n *Node, file string) (events.Location, error) {
	if !location.IsZero() && (!location.InBucket() || !location.IsKeyOnly() && location.Key() != "") {
		return location, nil
	}
	archive, err := a.archiveOf(n)
	switch {
	case location.InBucket() && !location.IsKeyOnly():
		folder, err := a.scopes.ofNode(n, n.StartedAt, "archive").Render(spec.DefaultKeyFormat, expression.Lenient)
		return location.WithKey(path.Join(folder, file)), err
	case err != nil:
		return location, err
	case archive.HTTP != nil:
		under := *archive.HTTP
		under.URL += "/" + path.Join(n.Pod.Name, file)
		return events.Location{HTTP: &under}, nil
	}
	return borrow(location, archive).WithKey(cmp.Or(location.Key(), path.Join(archive.Key(), file))), nil
}
