package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// recipe is one image. Its first program is the entrypoint.
type recipe struct {
	name     string
	programs []string
	ports    map[string]struct{}
}

var recipes = []recipe{
	{name: "wakeline", programs: []string{"wakeline"}, ports: map[string]struct{}{"2746/tcp": {}}},
	{name: "wakeline-shim", programs: []string{"wakeline-shim", "wakeline-artifacts", "wakeline-actions"}},
}

// user is a number, since a kubelet cannot tell that a name is not root.
const user = "8737:8737"

// stamp says where an image came from. With the programs, it decides every byte.
type stamp struct {
	version, commit string
	time            time.Time
}

// entry is a folder if its name ends in a slash.
type entry struct {
	name    string
	mode    int64
	content []byte
}

// baseEntries are all that the programs need of a system.
func baseEntries() []entry {
	var roots []byte
	for root := range bundle.Roots() {
		// A PEM file cannot say that a root is distrusted after some date.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return []entry{
		{"etc/", 0o755, nil},
		{"etc/group", 0o644, []byte("wakeline:x:8737:\n")},
		{"etc/passwd", 0o644, []byte("wakeline:x:" + user + "::/:/sbin/nologin\n")},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, roots},
		{"tmp/", 0o1777, nil},
	}
}

func (r recipe) build(folder string, platform v1.Platform, from stamp) (v1.Image, error) {
	entries := baseEntries()
	for _, program := range r.programs {
		content, err := os.ReadFile(filepath.Join(folder, program))
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry{program, 0o755, content})
	}
	layer, err := layerOf(entries, from.time)
	if err != nil {
		return nil, err
	}
	created := v1.Time{Time: from.time}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: created, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: user, Entrypoint: []string{"/" + r.programs[0]}, Env: []string{"PATH=/"}, ExposedPorts: r.ports,
			Labels: map[string]string{
				"org.opencontainers.image.title":    r.name,
				"org.opencontainers.image.version":  from.version,
				"org.opencontainers.image.revision": from.commit,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(image, mutate.Addendum{Layer: layer, History: v1.History{Created: created}})
}

func layerOf(entries []entry, modified time.Time) (v1.Layer, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Mode: e.mode, Size: int64(len(e.content)), ModTime: modified}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(e.content); err != nil {
			return nil, err
		}
	}
	closeErr := archive.Close()
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
	return layer, errors.Join(closeErr, err)
}
