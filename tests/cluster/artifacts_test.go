//go:build cluster

package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/artifacts"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// testBucket is a folder of a test's own in the cluster's S3 server.
type testBucket struct {
	artifacts.Client
	t      *testing.T
	api    *minio.Client
	bucket events.S3Bucket
	folder string
}

func newTestBucket(t *testing.T) testBucket {
	b := testBucket{t: t, folder: "test-" + strings.ToLower(rand.Text()[:8]), bucket: events.S3Bucket{
		Endpoint: os.Getenv("TESTCLUSTER_HOST") + ":9000", Bucket: "my-bucket", Insecure: true,
		AccessKeySecret: &events.SecretKey{Key: "admin"}, SecretKeySecret: &events.SecretKey{Key: "password"},
	}}
	b.Client = artifacts.Client{Owner: "test", Scratch: t.TempDir(), Secret: func(key events.SecretKey) (string, error) { return key.Key, nil }}
	var err error
	b.api, err = minio.New(b.bucket.Endpoint, &minio.Options{Creds: credentials.NewStaticV4("admin", "password", "")})
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx := context.Background()
		left := b.api.ListObjects(ctx, b.bucket.Bucket, minio.ListObjectsOptions{Prefix: b.folder + "/", Recursive: true})
		for failure := range b.api.RemoveObjects(ctx, b.bucket.Bucket, left, minio.RemoveObjectsOptions{}) {
			assert.NoError(t, failure.Err)
		}
	})
	return b
}

func (b testBucket) at(key string) events.Location {
	return events.Location{S3: &events.S3{S3Bucket: b.bucket, Key: path.Join(b.folder, key)}}
}

// names gives the base names of all the objects, and their keys.
func (b testBucket) names() (names []string, keys map[string]string) {
	listed, err := b.List(b.t.Context(), b.at(""))
	require.NoError(b.t, err)
	keys = map[string]string{}
	for _, key := range listed {
		names, keys[path.Base(key)] = append(names, path.Base(key)), strings.TrimPrefix(key, b.folder)
	}
	return names, keys
}

func (b testBucket) assertHolds(want ...string) {
	b.t.Helper()
	names, _ := b.names()
	assert.ElementsMatch(b.t, want, names)
}

func (b testBucket) text(name string) string {
	_, keys := b.names()
	body, _, err := b.Open(b.t.Context(), b.at(keys[name]))
	require.NoError(b.t, err)
	text, err := io.ReadAll(body)
	require.NoError(b.t, err)
	require.NoError(b.t, body.Close())
	return string(text)
}

// withRepository makes a new testBucket the namespace's default repository.
func (f fixture) withRepository() testBucket {
	b := newTestBucket(f.T)
	f.kubectl(fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: s3}, stringData: {id: admin, secret: password}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: artifact-repositories, annotations: {workflows.argoproj.io/default-artifact-repository: main}}
data:
  main: |
    s3:
      endpoint: %s
      bucket: my-bucket
      insecure: true
      keyFormat: "%s/{{workflow.name}}/{{pod.name}}"
      accessKeySecret: {name: s3, key: id}
      secretKeySecret: {name: s3, key: secret}`, b.bucket.Endpoint, b.folder), "create", "--filename", "-")
	return b
}

var unpacked = &events.Archive{None: &struct{}{}}

func TestTheArtifactClientOnARealS3Server(t *testing.T) {
	t.Parallel()
	b, source, large := newTestBucket(t), t.TempDir(), make([]byte, 40<<20)
	_, _ = rand.Read(large)
	want := map[string][]byte{"large": large, "a b+c%?é": []byte("text"), "empty": {}}
	for name, bytes := range want {
		require.NoError(t, os.WriteFile(filepath.Join(source, name), bytes, 0o600))
	}
	for key, archive := range map[string]*events.Archive{"tar": nil, "zip": {Zip: &struct{}{}}, "none": unpacked} {
		artifact, destination := events.Artifact{Location: b.at(key), Archive: archive}, t.TempDir()
		require.NoError(t, b.Save(t.Context(), artifact, source))
		require.NoError(t, b.Load(t.Context(), artifact, destination))
		for name, bytes := range want {
			loaded, err := os.ReadFile(filepath.Join(destination, name))
			require.NoError(t, err)
			assert.True(t, string(bytes) == string(loaded), "%s of %s", name, key)
		}
		require.NoError(t, b.Delete(t.Context(), artifact.Location))
		assert.ErrorIs(t, b.Load(t.Context(), artifact, destination), artifacts.ErrNotFound)
	}

	fresh := events.Artifact{Location: b.at("key")}
	fresh.S3.Bucket, fresh.S3.CreateBucketIfNotPresent = b.folder, &events.BucketOptions{}
	require.NoError(t, b.Save(t.Context(), fresh, filepath.Join(source, "empty")))
	require.NoError(t, b.Delete(t.Context(), fresh.Location))
	require.NoError(t, b.api.RemoveBucket(t.Context(), b.folder))

	fresh.S3.SecretKeySecret = &events.SecretKey{Key: "wrong"}
	assert.ErrorContains(t, b.Save(t.Context(), fresh, source), "signature")
}

func TestArtifactsPassThoughWakelineIsKilledAfterEveryCommit(t *testing.T) {
	f := setUp(t)
	b := f.withRepository()
	example, err := os.ReadFile("../../examples/artifacts.yaml")
	require.NoError(t, err)
	f.Apply(strings.NewReplacer("generateName: artifacts-", "name: job", "entrypoint: main", "entrypoint: main\n  archiveLogs: true").Replace(string(example)))
	var history harness.History
	for len(history.Names("ArtifactsDeleted", "ArtifactGCFailed", "WorkflowFailed", "WorkflowErrored")) == 0 {
		known := len(history)
		history = f.Until(workflows, "job", func(h harness.History) bool { return len(h) > known })
		f.Kill()
		f.Restart()
	}
	status := f.Status("job")
	require.Equal(t, events.Succeeded, status.Phase, status.Message)
	assert.Len(t, harness.Of[events.PodCreated](history), 2)
	b.assertHolds("title.txt", "main.log", "main.log")
}

func TestArchivedLogsHoldBothStreamsOfAStepThatFails(t *testing.T) {
	f := setUp(t)
	b := f.withRepository()
	f.Apply(onePod("job", "archiveLogs: true,", shell("echo said; echo complained >&2; exit 3")))
	status, _ := f.Finish("job")
	assert.Equal(t, events.Failed, status.Phase)
	assert.ElementsMatch(t, []string{"said", "complained"}, strings.Fields(b.text("main.log")))
}

func TestArtifactGCDeletesWhenItIsToldAndOnlyWhatTheWorkflowWrote(t *testing.T) {
	f := setUp(t)
	b := f.withRepository()
	f.Apply(onePod("job", "artifactGC: {strategy: OnWorkflowDeletion},", shell("mkdir /tmp/d; echo 1 >/tmp/d/file; echo 2 >/tmp/d/rewritten")+`,
		outputs: {artifacts: [
			{name: early, path: /tmp/d, artifactGC: {strategy: OnWorkflowCompletion}},
			{name: late, path: /tmp/d},
			{name: files, path: /tmp/d, archive: {none: {}}},
			{name: kept, path: /tmp/d, artifactGC: {strategy: Never}}]}`))
	collected := func(count int) func(harness.History) bool {
		return func(h harness.History) bool { return len(h.Names("ArtifactsDeleted", "ArtifactGCFailed")) >= count }
	}
	require.Empty(t, harness.Of[events.ArtifactGCFailed](f.Until(workflows, "job", collected(1))))
	b.assertHolds("late.tgz", "file", "rewritten", "kept.tgz")

	_, keys := b.names()
	require.NoError(t, b.Save(t.Context(), events.Artifact{Location: b.at(keys["rewritten"]), Archive: unpacked}, "doc.go"))
	require.NoError(t, f.Delete(t.Context(), workflows, "job"))
	require.Empty(t, harness.Of[events.ArtifactGCFailed](f.Until(workflows, "job", collected(2))))
	b.assertHolds("rewritten", "kept.tgz")
	harness.Eventually(t, "no pod is left", func() bool { return len(f.pods("job")) == 0 })
}

func TestAStepThatIsNotRootLoadsArtifactsIntoItsVolumes(t *testing.T) {
	f := setUp(t)
	b := f.withRepository()
	source, zipped := t.TempDir(), &events.Archive{Zip: &struct{}{}}
	require.NoError(t, os.WriteFile(filepath.Join(source, "file"), []byte("text"), 0o600))
	require.NoError(t, b.Save(t.Context(), events.Artifact{Location: b.at("in.zip"), Archive: zipped}, source))
	f.Apply(onePod("job", "securityContext: {runAsUser: 1000, runAsNonRoot: true}, volumes: [{name: b, emptyDir: {}}],", fmt.Sprintf(`
		inputs: {artifacts: [
			{name: inside, path: /b/new/folder, archive: {zip: {}}, s3: {key: %s/in.zip}},
			{name: elsewhere, path: /c, archive: {zip: {}}, s3: {key: %[1]s/in.zip}}]},
		outputs: {artifacts: [{name: out, path: /b/all.txt, archive: {none: {}}}]},
		container: {image: "busybox:1", command: [sh, -c, "cat /b/new/folder/file /c/file >/b/all.txt"],
			securityContext: {readOnlyRootFilesystem: true}, volumeMounts: [{name: b, mountPath: /b}]}`, b.folder)))
	status, _ := f.Finish("job")
	require.Equal(t, events.Succeeded, status.Phase, status.Message)
	assert.Equal(t, "texttext", b.text("all.txt"))
}
