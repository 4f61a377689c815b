package artifacts

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/sync/semaphore"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	storage "google.golang.org/api/storage/v1"

	"github.com/wakeline/wakeline/events"
)

const (
	gcsOwner      = "wakeline-owner"
	longestReason = 500
)

type gcsStore struct {
	objects       *storage.ObjectsService
	bucket, owner string
	// buffers bounds the uploads in chunks, for each of which the library takes partSize of memory.
	buffers *semaphore.Weighted
}

func (t *transfer) gcsStore(bucket events.GCSBucket) (keyedStore, error) {
	tokens, err := t.googleTokens(bucket)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: t.newTransport(), CheckRedirect: followNoRedirect}
	if tokens != nil {
		client.Transport = &oauth2.Transport{Source: tokens, Base: client.Transport}
	}
	// Given a client, the library looks for no credentials of its own.
	options := []option.ClientOption{option.WithHTTPClient(client)}
	if emulator := gcsEmulator(); emulator != "" {
		options = append(options, option.WithEndpoint(emulator+"/storage/v1/"))
	}
	service, err := storage.NewService(context.Background(), options...)
	if err != nil {
		return nil, err
	}
	return &gcsStore{
		objects: service.Objects, bucket: bucket.Bucket, owner: t.Owner, buffers: semaphore.NewWeighted(partBuffers),
	}, nil
}

// gcsEmulator is the URL that stands in for Google's, by the variable that its own libraries read.
func gcsEmulator() string {
	host := strings.TrimSuffix(os.Getenv("STORAGE_EMULATOR_HOST"), "/")
	if host == "" || strings.Contains(host, "://") {
		return host
	}
	return "http://" + host
}

func (g *gcsStore) open(ctx context.Context, key string) (io.ReadCloser, int64, error) {
	if namesFolder(key) {
		return nil, 0, ErrNotFound
	}
	response, err := g.objects.Get(g.bucket, key).Context(ctx).Download() //nolint:bodyclose // The caller does.
	err = gcsError("storage.objects.get", err)
	// A missing bucket gives this too. The listing that follows tells them apart.
	if errors.Is(err, StatusError(http.StatusNotFound)) {
		return nil, 0, ErrNotFound
	}
	if err != nil {
		return nil, 0, err
	}
	return download{response.Body}, response.ContentLength, nil
}

const gcsWriting = "storage.objects.create, and storage.objects.delete to replace an object"

func (g *gcsStore) put(ctx context.Context, key string, from content) error {
	object := &storage.Object{Name: key, ContentType: contentType(key), Metadata: map[string]string{gcsOwner: g.owner}}
	insert := func(body io.Reader, options ...googleapi.MediaOption) error {
		options = append(options, googleapi.ContentType(object.ContentType))
		_, err := g.objects.Insert(g.bucket, object).Media(body, options...).Fields("name").Context(ctx).Do()
		return gcsError(gcsWriting, err)
	}
	if from.file != nil && from.file.Size() <= partSize {
		whole := part{SectionReader: from.file, release: func() {}}
		return whole.send(ctx, func(body *io.SectionReader, digest []byte) error {
			object.Md5Hash = base64.StdEncoding.EncodeToString(digest)
			return insert(body, googleapi.ChunkSize(0))
		})
	}
	if err := g.buffers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer g.buffers.Release(1)
	// The library tries each chunk again for half a minute. After that the upload starts over.
	return retry(ctx, func() error {
		runtime.GC() // The last upload's buffer is garbage.
		body := from.reader()
		defer discard(body)
		return insert(body, googleapi.ChunkSize(partSize), googleapi.EnableAutoChecksum())
	})
}

func (g *gcsStore) walk(ctx context.Context, prefix string, visit func(string) error) error {
	listing := g.objects.List(g.bucket).Prefix(prefix).Fields("items(name)", "nextPageToken").Context(ctx)
	for {
		var page *storage.Objects
		err := retry(ctx, func() (err error) {
			page, err = listing.Do()
			return gcsError("storage.objects.list", err)
		})
		if err != nil {
			return err
		}
		for _, object := range page.Items {
			if err := visit(object.Name); err != nil {
				return err
			}
		}
		if page.NextPageToken == "" {
			return nil
		}
		listing.PageToken(page.NextPageToken)
	}
}

func (g *gcsStore) removeOwned(ctx context.Context, key string) error {
	if namesFolder(key) {
		return nil
	}
	err := retry(ctx, func() error {
		object, err := g.objects.Get(g.bucket, key).Fields("generation", "metadata").Context(ctx).Do()
		if err != nil || object.Metadata[gcsOwner] != g.owner {
			return gcsError("storage.objects.get, to see who wrote the object", err)
		}
		err = g.objects.Delete(g.bucket, key).IfGenerationMatch(object.Generation).Context(ctx).Do()
		return gcsError("storage.objects.delete", err)
	})
	// The second says that another has written it meanwhile.
	if errors.Is(err, StatusError(http.StatusNotFound)) || errors.Is(err, StatusError(http.StatusPreconditionFailed)) {
		return nil
	}
	return err
}

// gcsError keeps of the library's error what is retried by, and what a user can act on.
func gcsError(rights string, err error) error {
	if refusal, refused := errors.AsType[*googleapi.Error](err); refused {
		reason := refusal.Message
		if reason == "" && !strings.HasPrefix(refusal.Body, "<") {
			reason = strings.TrimSpace(refusal.Body[:min(len(refusal.Body), longestReason)]) // A download's is plain text.
		}
		return needs(rights, refusal.Code == http.StatusForbidden, answered(refusal.Code, reason))
	}
	return brokenOff(err)
}
