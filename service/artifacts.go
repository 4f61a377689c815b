package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/wakeline/wakeline/adapters/artifacts"
	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/domain/artifact"
	"github.com/wakeline/wakeline/events"
)

// artifactStores is app.ArtifactStores, with the cluster's Secrets. folder is the folder store, if there is one.
type artifactStores struct {
	cluster Cluster
	folder  string
}

func (a artifactStores) client(ctx context.Context, at artifact.Place) artifacts.Client {
	client := artifacts.Client{SecretsOnly: !at.Operators, Scratch: os.TempDir(), Secret: func(key events.SecretKey) (string, error) {
		secret, err := a.cluster.Secret(ctx, at.Namespace, key.Name)
		if err != nil {
			return "", err
		}
		if secret != nil {
			if value, has := secret.Data[key.Key]; has {
				return string(value), nil
			}
		}
		return "", fmt.Errorf("key %q of Secret %q: %w", key.Key, key.Name, fs.ErrNotExist)
	}}
	if a.folder != "" {
		client.Folder = filepath.Join(a.folder, at.Namespace)
	}
	return client
}

func (a artifactStores) Open(ctx context.Context, at artifact.Place) (io.ReadCloser, int64, error) {
	body, size, err := a.client(ctx, at).Open(ctx, at.Location)
	if errors.Is(err, artifacts.ErrNotFound) {
		err = controller.ErrNotFound
	}
	return body, size, err
}

func (a artifactStores) List(ctx context.Context, at artifact.Place) ([]string, error) {
	return a.client(ctx, at).Browse(ctx, at.Location)
}

// Put goes by way of a file, so that nothing is stored unless all has arrived, and a part can be sent again.
func (a artifactStores) Put(ctx context.Context, at artifact.Place, content io.Reader) error {
	file, err := os.CreateTemp("", "wakeline-upload-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // It is a temporary file.
	_, err = io.Copy(file, content)
	err = errors.Join(err, file.Close())
	if err != nil {
		return err
	}
	return a.client(ctx, at).Save(ctx, events.Artifact{Location: at.Location, Archive: &events.Archive{None: &struct{}{}}}, file.Name())
}
