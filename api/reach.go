package api

import (
	"cmp"
	"context"
	"io"
	"reflect"
	"slices"

	"github.com/wakeline/wakeline/events"
)

// Artifacts reaches a store with a namespace's credentials. Open gives controller.ErrNotFound for a key that is no object.
type Artifacts interface {
	Open(ctx context.Context, at Place) (body io.ReadCloser, size int64, err error)
	// List gives the whole keys under the place, taken as a folder. One that ends in a slash is a folder that may be empty.
	List(ctx context.Context, at Place) ([]string, error)
	// Put stores the content as it is.
	Put(ctx context.Context, at Place, content io.Reader) error
}

// Place is a location that the service may reach for a namespace.
type Place struct {
	events.Location
	Namespace string
	// Operators lets the service use its own identity: the bucket is the operator's, and the key is the namespace's.
	Operators bool
}

// reach keeps a manifest from choosing where the service connects to, or as whom. repository is the workflow's.
func (s *Server) reach(ctx context.Context, namespace string, location events.Location, repository events.Repository) (Place, error) {
	place, bucket, operators := Place{Location: location, Namespace: namespace}, location.S3, s.Controller.Policy.Repository.S3
	switch {
	case location.HTTP != nil || location.Git != nil:
		return Place{}, forbidden("an http or git artifact is fetched by its pod alone: the service does not lend its network to a manifest")
	case bucket == nil:
		return place, nil
	}
	place.Operators = operators != nil && reflect.DeepEqual(operators.S3Bucket, bucket.S3Bucket)
	sharesEndpoint := func(known *events.S3) bool {
		return known != nil && known.Endpoint == bucket.Endpoint && known.Insecure == bucket.Insecure
	}
	switch {
	case !sharesEndpoint(operators) && !sharesEndpoint(repository.S3) && !slices.Contains(s.ArtifactEndpoints, bucket.Endpoint):
		return Place{}, forbidden("the service does not connect to %q, which is not a repository's endpoint; --artifact-endpoints can allow it", bucket.Endpoint)
	case !place.Operators && (bucket.UseSDKCreds || bucket.RoleARN != ""):
		return Place{}, forbidden("bucket %q is entered with useSDKCreds or roleARN, and the service uses its own identity only for --artifact-repository", bucket.Bucket)
	case !place.Operators:
		return place, nil
	case bucket.AccessKeySecret != nil && bucket.RoleARN == "":
		place.Operators = false // The namespace's own Secret decides, and an empty one must not fall back.
		return place, nil
	}
	if owned, err := s.owns(ctx, namespace, location.Key()); err != nil || !owned {
		return Place{}, cmp.Or[error](err, forbidden("the service's own identity serves only keys that the repository's keyFormat shows to be of namespace %q, "+
			"and %q is not one; a keyFormat with the folder {{workflow.namespace}} always shows it", namespace, location.Key()))
	}
	return place, nil
}
