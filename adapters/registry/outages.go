package registry

import (
	"errors"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wakeline/wakeline/domain/pod"
)

const (
	// slowFailure is what a failure must have cost to be remembered. After a quick one, asking again delays nobody.
	slowFailure    = time.Second
	outageLifetime = 3 * time.Minute
)

var errOutage = errors.New("its registry does not answer in time")

// outages are the registries that steps do not wait for.
type outages struct {
	// bySource has the time of the last failure.
	bySource *lru.Cache[string, time.Time]
}

// sourceOf holds the namespace, so that one tenant's images and rate limits cannot put a registry out for another.
func sourceOf(query pod.ImageQuery) string {
	ref, err := name.ParseReference(query.Image)
	if err != nil {
		return query.Namespace
	}
	return query.Namespace + " " + ref.Context().RegistryStr()
}

func (o outages) record(query pod.ImageQuery) { o.bySource.Add(sourceOf(query), time.Now()) }
func (o outages) end(query pod.ImageQuery)    { o.bySource.Remove(sourceOf(query)) }

func (o outages) affect(query pod.ImageQuery) bool {
	failed, found := o.bySource.Get(sourceOf(query))
	return found && time.Since(failed) < outageLifetime
}
