package api

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/events"
)

func TestAManifestChoosesNeitherTheServicesNetworkNorItsIdentity(t *testing.T) {
	in := func(bucket events.S3Bucket) events.Location { return events.Location{S3: &events.S3{S3Bucket: bucket}} }
	operators := in(events.S3Bucket{Endpoint: "operator.example", Bucket: "all", UseSDKCreds: true})
	teams := in(events.S3Bucket{Endpoint: "team.example", Bucket: "team"})
	server := &Server{
		Controller:        controller.New(controller.Config{Policy: controller.Policy{Repository: events.Repository{Location: operators}}}),
		ArtifactEndpoints: []string{"allowed.example"},
	}
	for _, test := range []struct {
		location  events.Location
		operators bool
		refusal   string
	}{
		{location: operators.WithKey("a"), operators: true},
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
		place, err := server.reach("team", test.location, events.Repository{Location: teams})
		if test.refusal != "" {
			assert.ErrorContains(t, err, test.refusal)
		} else if assert.NoError(t, err) {
			assert.Equal(t, test.operators, place.Operators)
		}
	}
}
