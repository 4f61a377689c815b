// Package artifact says which artifacts the service may reach on a namespace's behalf, and as whom.
package artifact

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/wakeline/wakeline/events"
)

// Operator is what the operator has said about stores.
type Operator struct {
	Repository events.Repository
	// Endpoints are the stores' endpoints, beside the repositories', that artifacts are served from.
	Endpoints []string
}

// Place is a location that the service may reach for a namespace.
type Place struct {
	events.Location
	Namespace string
	// Operators lets the service use its own identity: the bucket is the operator's, and the key is the namespace's.
	Operators bool
}

// Refusal says why the service does not reach a location.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

func refuse(format string, args ...any) error { return &Refusal{fmt.Sprintf(format, args...)} }

// Owners gives the namespaces of all the workflows, live or removed, that have a UID or else a name.
type Owners func(uid, name string) ([]string, error)

// Reach keeps a manifest from choosing where the service connects to, or as whom. repository is the workflow's. A
// kind of location that has no case here is refused, so a new one is out of reach until it has a rule.
func (o Operator) Reach(namespace string, at events.Location, repository events.Repository, owners Owners) (Place, error) {
	place := Place{Location: at, Namespace: namespace}
	switch {
	case at.HTTP != nil || at.Git != nil:
		return Place{}, refuse("an http or git artifact is fetched by its pod alone: " +
			"the service does not lend its network to a manifest")
	case at.IsAmbiguous() || at.IsKeyOnly():
	case at.InBucket():
		return o.reachBucket(place, repository, owners)
	case at.Raw != nil:
		return place, nil // It is in the history.
	case at.Folder != nil:
		return place, nil // Each namespace has a folder of its own.
	}
	return Place{}, refuse("the artifact is in no store that the service knows how to reach for a namespace")
}

func (o Operator) reachBucket(place Place, repository events.Repository, owners Owners) (Place, error) {
	bucket := place.Bucket()
	switch {
	case !o.connectsTo(bucket, repository):
		return Place{}, refuse("the service does not connect to %q, which is not a repository's endpoint; "+
			"--artifact-endpoints can allow it", bucket.Endpoint)
	case !bucket.OwnIdentity:
		return place, nil // The namespace's own Secret decides, and an empty one must not fall back.
	case !reflect.DeepEqual(o.Repository.WithKey(""), place.WithKey("")):
		return Place{}, refuse("bucket %q is entered with a pod's identity or a role, and not with a Secret alone; "+
			"the service uses its own identity only for --artifact-repository", bucket.Name)
	}
	owned, err := o.owns(place.Namespace, place.Key(), owners)
	if err != nil {
		return Place{}, err
	}
	if !owned {
		return Place{}, refuse("the service's own identity serves only keys that the repository's keyFormat shows "+
			"to be of namespace %q, and %q is not one; a keyFormat with the folder {{workflow.namespace}} always shows it",
			place.Namespace, place.Key())
	}
	place.Operators = true
	return place, nil
}

func (o Operator) connectsTo(bucket events.Bucket, repository events.Repository) bool {
	// With no endpoint, the store has only its maker's address.
	return bucket.Endpoint == "" || sharesEndpoint(bucket, o.Repository.Bucket()) ||
		sharesEndpoint(bucket, repository.Bucket()) ||
		slices.Contains(o.Endpoints, bucket.Endpoint) || slices.Contains(o.Endpoints, bucket.Endpoint+"/")
}

func sharesEndpoint(bucket, known events.Bucket) bool {
	return known.Store == bucket.Store && known.Endpoint == bucket.Endpoint && known.Insecure == bucket.Insecure
}
