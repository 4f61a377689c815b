package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// recipe is one repository of images. Its program is their entrypoint.
type recipe struct {
	program string
	// extras each have an image of their own, which adds that program, and its name without the prefix to the tag.
	extras []string
	ports  map[string]struct{}
}

var recipes = []recipe{
	{program: "wakeline", ports: map[string]struct{}{"2746/tcp": {}}},
	{program: "wakeline-shim", extras: []string{"wakeline-artifacts", "wakeline-actions"}},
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

// build gives the images by their tags. They share a layer, so that a node which has one pulls only an extra's program.
func (r recipe) build(folder string, platform v1.Platform, from stamp) (map[string]v1.Image, error) {
	bare, err := r.configure(platform, from)
	if err != nil {
		return nil, err
	}
	base, err := withProgram(bare, baseEntries(), folder, r.program, from.time)
	if err != nil {
		return nil, err
	}
	images := map[string]v1.Image{from.version: base}
	for _, extra := range r.extras {
		tag := from.version + strings.TrimPrefix(extra, "wakeline")
		images[tag], err = withProgram(base, nil, folder, extra, from.time)
		if err != nil {
			return nil, err
		}
	}
	return images, nil
}

// withProgram adds a layer of the entries and the program.
func withProgram(image v1.Image, entries []entry, folder, program string, modified time.Time) (v1.Image, error) {
	content, err := os.ReadFile(filepath.Join(folder, program))
	if err != nil {
		return nil, err
	}
	layer, err := layerOf(append(entries, entry{program, 0o755, content}), modified)
	if err != nil {
		return nil, err
	}
	return mutate.Append(image, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: modified}}})
}

func (r recipe) configure(platform v1.Platform, from stamp) (v1.Image, error) {
	created := v1.Time{Time: from.time}
	return mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: created, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: user, Entrypoint: []string{"/" + r.program}, Env: []string{"PATH=/"}, ExposedPorts: r.ports,
			Labels: map[string]string{
				"org.opencontainers.image.title":    r.program,
				"org.opencontainers.image.version":  from.version,
				"org.opencontainers.image.revision": from.commit,
			},
		},
	})
}

func layerOf(entries []entry, modified time.Time) (v1.Layer, error) {
	packed, err := tarOf(entries, modified)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed)), nil }
	return tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
}

func tarOf(entries []entry, modified time.Time) ([]byte, error) {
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
	err := archive.Close()
	return packed.Bytes(), err
}

// archiveOf sorts the files, which the library writes in a map's order.
func archiveOf(images map[name.Tag]v1.Image, modified time.Time) ([]byte, error) {
	var unsorted bytes.Buffer
	if err := tarball.MultiWrite(images, &unsorted); err != nil {
		return nil, err
	}
	var entries []entry
	archive := tar.NewReader(&unsorted)
	for header, err := archive.Next(); !errors.Is(err, io.EOF); header, err = archive.Next() {
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(archive)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry{header.Name, header.Mode, content})
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return tarOf(entries, modified)
}
