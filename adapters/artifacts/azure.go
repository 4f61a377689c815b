package artifacts

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/wakeline/wakeline/events"
)

const (
	// azureOwner has no hyphen, which Azure refuses, and no underscore, for which proxies drop a header.
	azureOwner = "wakelineowner"
	// azureFolder marks the empty blob that an account with a hierarchical namespace shows for each folder.
	azureFolder = "hdi_isfolder"
	// contestedUploads is how often an upload starts over because another to the same blob has ended first.
	contestedUploads = 3
)

type azureStore struct {
	container *container.Client
	owner     string
}

func (t *transfer) azureStore(at events.AzureContainer) (keyedStore, error) {
	client, err := t.azureClient(at)
	if err != nil {
		return nil, err
	}
	return &azureStore{container: client, owner: t.Owner}, nil
}

func (a *azureStore) open(ctx context.Context, key string) (io.ReadCloser, int64, error) {
	if namesFolder(key) {
		return nil, 0, ErrNotFound
	}
	response, err := a.container.NewBlobClient(key).DownloadStream(ctx, nil)
	switch {
	case bloberror.HasCode(err, bloberror.BlobNotFound):
		return nil, 0, ErrNotFound
	case err != nil:
		return nil, 0, azureError("the right to read blobs", err)
	case metadataValue(response.Metadata, azureFolder) == "true":
		discard(response.Body)
		return nil, 0, ErrNotFound
	case response.ContentLength == nil:
		return download{response.Body}, -1, nil
	}
	return download{response.Body}, *response.ContentLength, nil
}

// metadataValue ignores case, since names arrive as headers too.
func metadataValue(metadata map[string]*string, name string) string {
	for other, value := range metadata {
		if strings.EqualFold(other, name) && value != nil {
			return *value
		}
	}
	return ""
}

func (a *azureStore) put(ctx context.Context, key string, from content) (err error) {
	upload := azureUpload{
		blob:    a.container.NewBlockBlobClient(key),
		headers: &blob.HTTPHeaders{BlobContentType: new(contentType(key))},
	}
	if a.owner != "" {
		upload.metadata = map[string]*string{azureOwner: &a.owner}
	}
	for range contestedUploads {
		err = upload.send(ctx, from)
		if !errors.Is(err, errBlocksDiscarded) {
			break
		}
	}
	return err
}

// azureUpload is that of one blob. The library's own buffers files too, and checks nothing that it sends.
type azureUpload struct {
	blob     *blockblob.Client
	headers  *blob.HTTPHeaders
	metadata map[string]*string
}

const azureWriting = "the right to write blobs"

var errBlocksDiscarded = errors.New("another upload to the same blob has discarded this one's blocks")

func (u azureUpload) send(ctx context.Context, from content) error {
	next, stop := from.parts()
	defer stop()
	first, err := next()
	if err != nil {
		return err
	}
	if !first.last {
		return u.sendBlocks(ctx, first, next)
	}
	return first.send(ctx, func(body *io.SectionReader, digest []byte) error {
		_, err := u.blob.Upload(ctx, streaming.NopCloser(body), &blockblob.UploadOptions{
			HTTPHeaders: u.headers, Metadata: u.metadata, TransactionalValidation: blob.TransferValidationTypeMD5(digest),
		})
		return azureError(azureWriting, err)
	})
}

// sendBlocks needs no abort: Azure removes blocks that are not committed within a week.
func (u azureUpload) sendBlocks(ctx context.Context, first part, next func() (part, error)) error {
	// Uploads to one blob share its blocks, whose IDs must differ and be of one length.
	upload := rand.Text()
	id := func(number int) string {
		return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%.26s%010d", upload, number))
	}
	count, err := sendParts(ctx, first, next, func(ctx context.Context, number int, body *io.SectionReader, digest []byte) error {
		options := &blockblob.StageBlockOptions{TransactionalValidation: blob.TransferValidationTypeMD5(digest)}
		_, err := u.blob.StageBlock(ctx, id(number), streaming.NopCloser(body), options)
		return azureError(azureWriting, err)
	})
	if err != nil {
		return err
	}
	ids := make([]string, count)
	for i := range ids {
		ids[i] = id(i + 1)
	}
	return retry(ctx, func() error {
		_, err := u.blob.CommitBlockList(ctx, ids, &blockblob.CommitBlockListOptions{HTTPHeaders: u.headers, Metadata: u.metadata})
		if bloberror.HasCode(err, bloberror.InvalidBlockList) {
			return errBlocksDiscarded
		}
		return azureError(azureWriting, err)
	})
}

func (a *azureStore) walk(ctx context.Context, prefix string, visit func(string) error) error {
	options := &container.ListBlobsFlatOptions{Prefix: &prefix, Include: container.ListBlobsInclude{Metadata: true}}
	for {
		var page container.ListBlobsFlatResponse
		err := retry(ctx, func() (err error) {
			// A pager that has failed never asks again.
			page, err = a.container.NewListBlobsFlatPager(options).NextPage(ctx)
			return azureError("the right to list blobs", err)
		})
		if err != nil {
			return err
		}
		for _, key := range keysOf(page) {
			if err := visit(key); err != nil {
				return err
			}
		}
		if page.NextMarker == nil || *page.NextMarker == "" {
			return nil
		}
		options.Marker = page.NextMarker
	}
}

func keysOf(page container.ListBlobsFlatResponse) (keys []string) {
	if page.Segment == nil {
		return nil
	}
	for _, item := range page.Segment.BlobItems {
		switch {
		case item.Name == nil:
		case metadataValue(item.Metadata, azureFolder) == "true":
			keys = append(keys, strings.TrimSuffix(*item.Name, "/")+"/")
		default:
			keys = append(keys, *item.Name)
		}
	}
	return keys
}

func (a *azureStore) removeOwned(ctx context.Context, key string) error {
	if namesFolder(key) {
		return nil
	}
	client := a.container.NewBlobClient(key)
	err := retry(ctx, func() error {
		found, err := client.GetProperties(ctx, nil)
		if err != nil || metadataValue(found.Metadata, azureOwner) != a.owner {
			return azureError("the right to read blobs, to see who wrote this one", err)
		}
		unchanged := &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfMatch: found.ETag}}
		_, err = client.Delete(ctx, &blob.DeleteOptions{AccessConditions: unchanged})
		return azureError("the right to delete blobs", err)
	})
	// A failed condition of another kind, such as a lease, leaves a blob that is this workflow's.
	if errors.Is(err, StatusError(http.StatusNotFound)) || errors.Is(err, errBlobReplaced) {
		return nil
	}
	return err
}

var errBlobReplaced = errors.New("the blob has been replaced")

// azureError keeps of the library's error, which has many lines, what is retried by and what a user can act on.
func azureError(rights string, err error) error {
	refusal, refused := errors.AsType[*azcore.ResponseError](err)
	switch {
	case !refused:
		return brokenOff(err)
	case bloberror.HasCode(err, bloberror.ConditionNotMet):
		return errBlobReplaced
	}
	isDenied := bloberror.HasCode(err, bloberror.AuthorizationPermissionMismatch, bloberror.AuthorizationResourceTypeMismatch)
	return needs(rights, isDenied, answered(refusal.StatusCode, refusal.ErrorCode))
}
