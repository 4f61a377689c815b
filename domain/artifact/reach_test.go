package artifact

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/wakeline/wakeline/events"
)

var secret = &events.SecretKey{Name: "store", Key: "key"}

func TestAManifestChoosesNeitherTheServicesNetworkNorItsIdentity(t *testing.T) {
	in := func(bucket events.S3Bucket) events.Location { return events.Location{S3: &events.S3{S3Bucket: bucket}} }
	keyed := func(bucket events.S3Bucket) events.Location {
		bucket.AccessKeySecret = secret
		return in(bucket)
	}
	operators := in(events.S3Bucket{Endpoint: "operator.example", Bucket: "all", UseSDKCreds: true})
	teams := keyed(events.S3Bucket{Endpoint: "team.example", Bucket: "team"})
	operator := Operator{
		Repository: events.Repository{Location: operators, KeyFormat: "{{workflow.namespace}}"},
		Endpoints:  []string{"allowed.example"},
	}
	for _, test := range []struct {
		location  events.Location
		operators bool
		refusal   string
	}{
		{location: operators.WithKey("team/a"), operators: true},
		{location: operators.WithKey("other/a"), refusal: "keyFormat"},
		{location: teams.WithKey("a")},
		{location: keyed(events.S3Bucket{Endpoint: "operator.example", Bucket: "other"})},
		{location: in(events.S3Bucket{Endpoint: "operator.example", Bucket: "other"}), refusal: "own identity"},
		{location: keyed(events.S3Bucket{Endpoint: "team.example", RoleARN: "admin"}), refusal: "own identity"},
		{location: events.BareKey("a"), refusal: "no store that the service knows"},
		{location: keyed(events.S3Bucket{Endpoint: "allowed.example"})},
		{location: events.Location{Raw: &events.Raw{}}},
		{location: in(events.S3Bucket{Endpoint: "other.example"}), refusal: "--artifact-endpoints"},
		{location: in(events.S3Bucket{Endpoint: "team.example", Insecure: true}), refusal: "--artifact-endpoints"},
		{location: in(events.S3Bucket{Endpoint: "operator.example", Bucket: "other", UseSDKCreds: true}), refusal: "own identity"},
		{location: in(events.S3Bucket{Endpoint: "operator.example", Bucket: "all", UseSDKCreds: true, RoleARN: "admin"}), refusal: "own identity"},
		{location: events.Location{HTTP: &events.HTTPLocation{}}, refusal: "does not lend its network"},
		{location: events.Location{Git: &events.Git{}}, refusal: "does not lend its network"},
		{location: events.Location{Folder: &events.Folder{Key: "a"}}},
		{location: events.Location{}, refusal: "no store that the service knows"},
		{location: events.Location{Raw: &events.Raw{}, S3: teams.S3}, refusal: "no store that the service knows"},
	} {
		place, err := operator.Reach("team", test.location, events.Repository{Location: teams}, owners)
		if test.refusal != "" {
			assert.ErrorContains(t, err, test.refusal)
		} else if assert.NoError(t, err) {
			assert.Equal(t, test.operators, place.Operators)
		}
	}
}

func TestEveryStoreHasTheSameGuard(t *testing.T) {
	gcs := func(bucket string, key *events.SecretKey) events.Location {
		return events.Location{GCS: &events.GCS{GCSBucket: events.GCSBucket{Bucket: bucket, ServiceAccountKeySecret: key}}}
	}
	azure := func(container string, key *events.SecretKey) events.Location {
		return events.Location{Azure: &events.Azure{AzureContainer: events.AzureContainer{
			Endpoint: "https://account.example/", Container: container, AccountKeySecret: key, UseSDKCreds: key == nil,
		}}}
	}
	reach := func(operator Operator, at events.Location) (Place, error) {
		return operator.Reach("team", at, events.Repository{}, owners)
	}
	for _, in := range []func(string, *events.SecretKey) events.Location{gcs, azure} {
		operator := Operator{Repository: events.Repository{Location: in("all", nil), KeyFormat: "{{workflow.namespace}}"}}
		place, err := reach(operator, in("all", nil).WithKey("team/a"))
		assert.NoError(t, err)
		assert.True(t, place.Operators)
		_, err = reach(operator, in("all", nil).WithKey("other/a"))
		assert.ErrorContains(t, err, "keyFormat")
		_, err = reach(operator, in("teams", nil).WithKey("team/a"))
		assert.ErrorContains(t, err, "own identity only for --artifact-repository")
		place, err = reach(operator, in("all", secret).WithKey("other/a"))
		assert.NoError(t, err)
		assert.False(t, place.Operators, "the namespace's Secret decides")
	}

	_, err := reach(Operator{}, gcs("teams", secret))
	assert.NoError(t, err, "a manifest cannot choose Google's address")
	_, err = reach(Operator{}, azure("teams", secret))
	assert.ErrorContains(t, err, "--artifact-endpoints")
	for _, allowed := range []string{"https://account.example", "https://account.example/"} {
		_, err = reach(Operator{Endpoints: []string{allowed}}, azure("teams", secret))
		assert.NoError(t, err)
	}
	both := azure("all", nil)
	both.Azure.AccountKeySecret = secret
	_, err = reach(Operator{Endpoints: []string{"https://account.example"}}, both)
	assert.ErrorContains(t, err, "own identity", "useSDKCreds outranks the key")
}

// owners knows of a few workflows, among which "shared" is a name of two namespaces.
func owners(uid, name string) ([]string, error) {
	return map[string][]string{
		"ours": {"team"}, "theirs": {"other"}, "shared": {"team", "other"}, "3": {"team"}, "4": {"other"},
	}[cmp.Or(uid, name)], nil
}

func TestTheServicesIdentityServesOnlyANamespacesOwnKeys(t *testing.T) {
	for format, keys := range map[string]map[string]bool{
		"{{workflow.name}}/{{pod.name}}": {
			"ours/ours-main-1/a.tgz": true, "theirs/theirs/a": false, "shared/shared/a": false, "nobodys/nobodys/a": false, "ours": false,
			"ours/2027/a": false, "ours/ours/../../theirs/theirs/a": false, "uploads/team/1/a": true, "uploads/other/1/a": false, "uploads": false,
		},
		"runs/{{workflow.creationTimestamp.Y}}/{{ workflow.namespace }}/{{pod.name}}": {
			"runs/2027/team/p/a": true, "runs/2027/other/team/a": false, "runs/2027": false, "elsewhere/2027/team/p/a": false,
			`runs/2027/team/p/a\b`: true, `runs/2027\second/team/p/a`: false, `runs/2027/team/..\second/p/a`: false,
		},
		"{{workflow.uid}}/{{pod.name}}":            {"3/p/a": true, "4/p/a": false},
		"{{workflow.namespace}}-{{workflow.name}}": {"team-ours/a": false},
		"everything": {"everything/a": false},
	} {
		operator := Operator{Repository: events.Repository{KeyFormat: format}}
		for key, want := range keys {
			owned, err := operator.owns("team", key, owners)
			assert.NoError(t, err)
			assert.Equal(t, want, owned, "%s under %s", key, format)
		}
	}
}
