package artifacts

import (
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
)

var (
	none   = &events.Archive{None: &struct{}{}}
	zipped = &events.Archive{Zip: &struct{}{}}
	tarred = &events.Archive{Tar: &events.Tar{}}
)

// secretOf names a secret that newClient reads as value.
func secretOf(value string) *events.SecretKey {
	secrets := len(secretValues)
	key := events.SecretKey{Name: "credentials", Key: strings.Repeat("k", secrets+1)}
	secretValues[key.Key] = value
	return &key
}

var secretValues = map[string]string{}

func newClient(t *testing.T) Client {
	return Client{Folder: filepath.Join(t.TempDir(), "store"), Scratch: t.TempDir(), Owner: "first", Secret: func(key events.SecretKey) (string, error) {
		if value, exists := secretValues[key.Key]; exists {
			return value, nil
		}
		return "", fs.ErrNotExist
	}}
}

// interceptor sees a request before the server does, and says whether it has answered.
type interceptor func(http.ResponseWriter, *http.Request) bool

func s3Handler(t *testing.T, intercept interceptor) http.Handler {
	backend := s3mem.New()
	require.NoError(t, backend.CreateBucket("bucket"))
	server := gofakes3.New(backend).Server()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept == nil || !intercept(w, r) {
			server.ServeHTTP(w, r)
		}
	})
}

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func bucketAt(server *httptest.Server) events.Location {
	return events.Location{S3: &events.S3{Key: "key", S3Bucket: events.S3Bucket{
		Endpoint: server.Listener.Addr().String(), Bucket: "bucket", Region: "eu-west-1", Insecure: server.TLS == nil,
		AccessKeySecret: secretOf("static-id\n"), SecretKeySecret: secretOf("static-secret\n"),
	}}}
}

func newBucket(t *testing.T, intercept interceptor) events.Location {
	return bucketAt(serve(t, s3Handler(t, intercept)))
}

func inFolder(key string) events.Location { return events.Location{Folder: &events.Folder{Key: key}} }

// files maps names to texts. A name that ends in a slash is an empty folder, "->x" is a link, and "." is the top itself.
type files map[string]string

func (f files) make(t *testing.T) string {
	top := filepath.Join(t.TempDir(), "source")
	for name, text := range f {
		full := filepath.Join(top, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(full), 0o755))
		if target, isLink := strings.CutPrefix(text, "->"); isLink {
			require.NoError(t, os.Symlink(target, full))
		} else if strings.HasSuffix(name, "/") {
			require.NoError(t, os.Mkdir(full, 0o755))
		} else {
			require.NoError(t, os.WriteFile(full, []byte(text), 0o644))
		}
	}
	return top
}

func filesAt(t *testing.T, top string) files {
	found := files{}
	require.NoError(t, filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		relative, err := filepath.Rel(top, name)
		require.NoError(t, err)
		inside, _ := os.ReadDir(name)
		switch {
		case entry.Type() == fs.ModeSymlink:
			target, err := os.Readlink(name)
			found[relative] = "->" + target
			return err
		case !entry.IsDir():
			text, err := os.ReadFile(name)
			found[relative] = string(text)
			return err
		case len(inside) == 0:
			found[relative+"/"] = ""
		}
		return nil
	}))
	return found
}

func save(t *testing.T, c Client, to events.Location, archive *events.Archive, source files) {
	t.Helper()
	require.NoError(t, c.Save(t.Context(), events.Artifact{Location: to, Archive: archive}, source.make(t)))
}

func load(t *testing.T, c Client, from events.Location, archive *events.Archive) files {
	t.Helper()
	destination := filepath.Join(t.TempDir(), "new", "parent", "input")
	require.NoError(t, c.Load(t.Context(), events.Artifact{Location: from, Archive: archive}, destination))
	beside, err := os.ReadDir(filepath.Dir(destination))
	require.NoError(t, err)
	require.Len(t, beside, 1, "nothing is left beside the destination")
	return filesAt(t, destination)
}

func tryLoad(t *testing.T, c Client, from events.Location) error {
	return c.Load(t.Context(), events.Artifact{Location: from}, filepath.Join(t.TempDir(), "input"))
}

func trySave(t *testing.T, c Client, to events.Location) error {
	return c.Save(t.Context(), events.Artifact{Location: to}, files{".": "text"}.make(t))
}

func stored(t *testing.T, c Client, at events.Location) string {
	t.Helper()
	body, size, err := c.Open(t.Context(), at)
	require.NoError(t, err)
	defer discard(body)
	text, err := io.ReadAll(body)
	require.NoError(t, err)
	require.Len(t, text, int(size))
	return string(text)
}

func list(t *testing.T, c Client, at events.Location) []string {
	t.Helper()
	keys, err := c.List(t.Context(), at)
	require.NoError(t, err)
	return keys
}
