package api

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

func TestAManifestChoosesNeitherTheServicesNetworkNorItsIdentity(t *testing.T) {
	in := func(bucket events.S3Bucket) events.Location { return events.Location{S3: &events.S3{S3Bucket: bucket}} }
	operators := in(events.S3Bucket{Endpoint: "operator.example", Bucket: "all", UseSDKCreds: true})
	teams := in(events.S3Bucket{Endpoint: "team.example", Bucket: "team"})
	server := &Server{
		Controller:        controller.New(controller.Config{Policy: controller.Policy{Repository: events.Repository{Location: operators, KeyFormat: "{{workflow.namespace}}"}}}),
		ArtifactEndpoints: []string{"allowed.example"},
	}
	for _, test := range []struct {
		location  events.Location
		operators bool
		refusal   string
	}{
		{location: operators.WithKey("team/a"), operators: true},
		{location: operators.WithKey("other/a"), refusal: "keyFormat"},
		{location: teams.WithKey("a")},
		{location: in(events.S3Bucket{Endpoint: "operator.example", Bucket: "other"})},
		{location: in(events.S3Bucket{Endpoint: "allowed.example"})},
		{location: events.Location{Raw: &events.Raw{}}},
		{location: in(events.S3Bucket{Endpoint: "other.example"}), refusal: "--artifact-endpoints"},
		{location: in(events.S3Bucket{Endpoint: "team.example", Insecure: true}), refusal: "--artifact-endpoints"},
		{location: in(events.S3Bucket{Endpoint: "operator.example", Bucket: "other", UseSDKCreds: true}), refusal: "own identity"},
		{location: in(events.S3Bucket{Endpoint: "operator.example", Bucket: "all", UseSDKCreds: true, RoleARN: "admin"}), refusal: "own identity"},
		{location: events.Location{HTTP: &events.HTTPLocation{}}, refusal: "does not lend its network"},
		{location: events.Location{Git: &events.Git{}}, refusal: "does not lend its network"},
	} {
		place, err := server.reach(t.Context(), "team", test.location, events.Repository{Location: teams})
		if test.refusal != "" {
			assert.ErrorContains(t, err, test.refusal)
		} else if assert.NoError(t, err) {
			assert.Equal(t, test.operators, place.Operators)
		}
	}
}

// fewWorkflows is a store in which "shared" is a name of two namespaces.
type fewWorkflows struct{ Store }

var few = []events.Stream{
	{UID: "1", Namespace: "team", Name: "ours"}, {UID: "2", Namespace: "other", Name: "theirs"},
	{UID: "3", Namespace: "team", Name: "shared"}, {UID: "4", Namespace: "other", Name: "shared"},
}

func (fewWorkflows) List(_ context.Context, query projections.Query) (found []projections.Listing, _ error) {
	for _, stream := range few {
		if stream.Name == query.Name {
			found = append(found, projections.Listing{Stream: stream})
		}
	}
	return found, nil
}

func (fewWorkflows) Heads(_ context.Context, uids ...string) ([]controller.Head, error) {
	return []controller.Head{{Stream: few[slices.IndexFunc(few, func(s events.Stream) bool { return s.UID == uids[0] })]}}, nil
}

func TestTheServicesIdentityServesOnlyANamespacesOwnKeys(t *testing.T) {
	for format, keys := range map[string]map[string]bool{
		"{{workflow.name}}/{{pod.name}}": {
			"ours/ours-main-1/a.tgz": true, "theirs/theirs/a": false, "shared/shared/a": false, "nobodys/nobodys/a": false, "ours": false,
			"ours/2027/a": false, "ours/ours/../../theirs/theirs/a": false, "uploads/team/1/a": true, "uploads/other/1/a": false, "uploads": false,
		},
		"runs/{{workflow.creationTimestamp.Y}}/{{ workflow.namespace }}/{{pod.name}}": {
			"runs/2027/team/p/a": true, "runs/2027/other/team/a": false, "runs/2027": false, "elsewhere/2027/team/p/a": false,
		},
		"{{workflow.uid}}/{{pod.name}}":            {"3/p/a": true, "4/p/a": false},
		"{{workflow.namespace}}-{{workflow.name}}": {"team-ours/a": false},
		"everything": {"everything/a": false},
	} {
		policy := controller.Policy{Repository: events.Repository{KeyFormat: format}}
		server := &Server{Controller: controller.New(controller.Config{Policy: policy}), Store: fewWorkflows{}}
		for key, want := range keys {
			owned, err := server.owns(t.Context(), "team", key)
			assert.NoError(t, err)
			assert.Equal(t, want, owned, "%s under %s", key, format)
		}
	}
}
