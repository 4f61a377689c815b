package main

import (
	"archive/tar"
	"crypto/x509"
	"errors"
	"io"
	"io/fs"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// twoPlatforms has programs that hold only the name of their architecture.
func twoPlatforms(t *testing.T) options {
	o := options{stamp: stamp{"v1", "abc", time.Unix(1e9, 0)}, output: t.TempDir()}
	for _, architecture := range []string{"amd64", "arm64"} {
		folder := t.TempDir()
		for _, program := range []string{"wakeline", "wakeline-shim", "wakeline-artifacts", "wakeline-actions"} {
			require.NoError(t, os.WriteFile(filepath.Join(folder, program), []byte(architecture), 0o600))
		}
		o.builds = append(o.builds, "linux/"+architecture+"="+folder)
	}
	return o
}

func filesOf(t *testing.T, image v1.Image) (modes map[string]fs.FileMode, contents map[string][]byte) {
	require.NoError(t, validate.Image(image))
	modes, contents = map[string]fs.FileMode{}, map[string][]byte{}
	archive := tar.NewReader(mutate.Extract(image))
	for header, err := archive.Next(); !errors.Is(err, io.EOF); header, err = archive.Next() {
		require.NoError(t, err)
		path := filepath.Clean(header.Name)
		modes[path] = header.FileInfo().Mode()
		contents[path], err = io.ReadAll(archive)
		require.NoError(t, err)
	}
	return modes, contents
}

func TestAnImageHoldsItsProgramsAndWhatTheyNeed(t *testing.T) {
	o := twoPlatforms(t)
	require.NoError(t, run(o, io.Discard))
	firstLayers := map[v1.Hash]bool{}
	for version, programs := range map[string][]string{
		"v1":           {"wakeline-shim"},
		"v1-artifacts": {"wakeline-shim", "wakeline-artifacts"},
		"v1-actions":   {"wakeline-shim", "wakeline-actions"},
	} {
		tag, err := name.NewTag("wakeline-shim:" + version)
		require.NoError(t, err)
		image, err := tarball.ImageFromPath(filepath.Join(o.output, "wakeline-shim-image-linux-arm64.tar"), &tag)
		require.NoError(t, err)
		config, err := image.ConfigFile()
		require.NoError(t, err)
		assert.Equal(t, "linux/arm64", config.Platform().String())
		assert.Equal(t, "8737:8737", config.Config.User)
		assert.Equal(t, []string{"/wakeline-shim"}, config.Config.Entrypoint)
		firstLayers[config.RootFS.DiffIDs[0]] = true
		modes, contents := filesOf(t, image)
		var found []string
		for file, mode := range modes {
			if mode == 0o755 {
				found = append(found, file)
			}
		}
		assert.ElementsMatch(t, programs, found)
		assert.Equal(t, fs.ModeDir|fs.ModeSticky|0o777, modes["tmp"])
		assert.True(t, x509.NewCertPool().AppendCertsFromPEM(contents["etc/ssl/certs/ca-certificates.crt"]))
	}
	assert.Len(t, firstLayers, 1, "a node pulls the shim once")
}

func TestTheSameProgramsGiveTheSameBytes(t *testing.T) {
	archive := func() []byte {
		o := twoPlatforms(t)
		require.NoError(t, run(o, io.Discard))
		content, err := os.ReadFile(filepath.Join(o.output, "wakeline-shim-image-linux-amd64.tar"))
		require.NoError(t, err)
		return content
	}
	first, second := archive(), archive()
	assert.Equal(t, first, second)
}

func TestAPushedTagServesEachPlatform(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	o := twoPlatforms(t)
	o.push = true
	require.EqualError(t, run(o, io.Discard), "-push needs -registry")
	o.registry = server.Listener.Addr().String() + "/team"
	require.NoError(t, run(o, io.Discard))
	for reference, program := range map[string]string{
		"wakeline:v1": "wakeline", "wakeline-shim:v1": "wakeline-shim",
		"wakeline-shim:v1-artifacts": "wakeline-artifacts", "wakeline-shim:v1-actions": "wakeline-actions",
	} {
		tag, err := name.NewTag(o.registry + "/" + reference)
		require.NoError(t, err)
		for _, architecture := range []string{"amd64", "arm64"} {
			image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
			require.NoError(t, err)
			_, contents := filesOf(t, image)
			assert.Equal(t, architecture, string(contents[program]))
		}
	}
}
