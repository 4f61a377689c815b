package artifacts

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7/pkg/encrypt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
)

func noise(size int) files {
	bytes := make([]byte, size)
	_, _ = rand.Read(bytes)
	return files{".": string(bytes)}
}

func refuse(w http.ResponseWriter, r *http.Request, status int, code, message string) bool {
	_, _ = io.Copy(io.Discard, r.Body)
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
	return true
}

// recorder keeps the headers of the last request of each method.
type recorder struct{ sync.Map }

func (r *recorder) intercept(_ http.ResponseWriter, request *http.Request) bool {
	r.Store(request.Method, request.Header.Clone())
	return false
}

func (r *recorder) header(method, name string) string {
	header, _ := r.Load(method)
	return header.(http.Header).Get(name)
}

func TestAnUploadThatEndsEarlyIsAborted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var aborted atomic.Bool
	c := newClient(t)
	bucket := newBucket(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Get("partNumber") == "2" {
			cancel()
		}
		aborted.CompareAndSwap(false, r.Method == http.MethodDelete)
		return false
	})
	assert.ErrorIs(t, c.Save(ctx, events.Artifact{Location: bucket}, noise(2*partSize).make(t)), context.Canceled)
	assert.True(t, aborted.Load())
	assert.Empty(t, list(t, c, bucket.WithKey("")))
}

func TestAFileOfAnySizeFitsInS3sParts(t *testing.T) {
	for _, size := range []int64{0, partSize, partSize*maxParts + 1, 5 << 40} {
		next, count, total := fileParts(io.NewSectionReader(nil, 0, size)), 0, int64(0)
		for last := false; !last; count++ {
			piece, err := next()
			require.NoError(t, err)
			last, total = piece.last, total+piece.Size()
		}
		assert.Equal(t, size, total)
		assert.LessOrEqual(t, count, maxParts)
	}
}

func TestAListingOfManyPagesOutlastsAFailure(t *testing.T) {
	var refused atomic.Int32
	c, source := newClient(t), files{}
	bucket := newBucket(t, func(w http.ResponseWriter, r *http.Request) bool {
		return r.URL.Query().Has("continuation-token") && refused.Add(1) <= 2 && refuse(w, r, http.StatusInternalServerError, "InternalError", "")
	})
	for i := range 1001 {
		source[fmt.Sprint(i)] = "x"
	}
	save(t, c, bucket, none, source)
	assert.Len(t, list(t, c, bucket), 1001)
	assert.Positive(t, refused.Load())
}

func TestKeysOfAListing(t *testing.T) {
	listing := func(keys ...string) events.Location {
		return newBucket(t, func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Query().Has("list-type") {
				fmt.Fprintf(w, "<ListBucketResult><Contents><Key>%s</Key></Contents></ListBucketResult>", strings.Join(keys, "</Key></Contents><Contents><Key>"))
			}
			return r.URL.Query().Has("list-type")
		})
	}
	c := newClient(t)
	assert.Equal(t, files{"hollow/": ""}, load(t, c, listing("key/", "key/hollow/"), nil), "a console's markers are folders")
	assert.ErrorContains(t, tryLoad(t, c, listing("key/../../private")), "leads out")
	err := tryLoad(t, c, listing("key/gone"))
	assert.ErrorContains(t, err, "was deleted while")
	assert.NotErrorIs(t, err, ErrNotFound)
	_, err = c.List(t.Context(), listing(strings.Fields(strings.Repeat("key/a ", MaxListed+1))...))
	assert.ErrorContains(t, err, "more than 100000 keys")
}

func TestAFolderThatAnswersAGetIsNoEmptyFile(t *testing.T) {
	c := newClient(t)
	bucket := newBucket(t, func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Last-Modified", time.Unix(0, 0).UTC().Format(http.TimeFormat))
		return r.Method == http.MethodGet && r.URL.Path == "/bucket/key"
	})
	save(t, c, bucket, none, files{"a": "1"})
	assert.Equal(t, files{"a": "1"}, load(t, c, bucket, nil))
}

func TestARefusalIsNotRetriedAndQuotesNoCredential(t *testing.T) {
	var requests atomic.Int32
	bucket := newBucket(t, func(w http.ResponseWriter, r *http.Request) bool {
		requests.Add(1)
		return refuse(w, r, http.StatusForbidden, "InvalidAccessKeyId", "no such key as static-id")
	})
	assert.EqualError(t, tryLoad(t, newClient(t), bucket), "load s3://bucket/key at "+bucket.S3.Endpoint+": no such key as ***")
	assert.EqualValues(t, 1, requests.Load())
}

func TestABucketIsCreatedOnlyIfAskedForAndMissing(t *testing.T) {
	var creations []string
	c := newClient(t)
	bucket := newBucket(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut && r.URL.Path == "/fresh/" {
			creations = append(creations, r.Header.Get("X-Amz-Bucket-Object-Lock-Enabled"))
		}
		return false
	})
	bucket.S3.Bucket = "fresh"
	assert.ErrorContains(t, trySave(t, c, bucket), "does not exist")
	bucket.S3.CreateBucketIfNotPresent = &events.BucketOptions{ObjectLocking: true}
	for range 2 {
		save(t, c, bucket, none, files{"a": "1", "b": "2"})
	}
	assert.Equal(t, []string{"true"}, creations)
	assert.Len(t, list(t, c, bucket), 2)
}

func TestAddressingStyle(t *testing.T) {
	bucket := events.S3Bucket{Endpoint: "store.invalid", Region: "r", AccessKeySecret: secretOf("id"), SecretKeySecret: secretOf("secret")}
	for style, want := range map[string]string{"": "store.invalid/bucket/key", "path": "store.invalid/bucket/key", "virtual-hosted": "bucket.store.invalid/key"} {
		bucket.AddressingStyle = style
		store, err := (&transfer{Client: newClient(t)}).s3Store(bucket)
		require.NoError(t, err)
		// Signing a URL sends nothing.
		address, err := store.(*s3Store).api.PresignedGetObject(t.Context(), "bucket", "key", time.Minute, nil)
		require.NoError(t, err)
		assert.Equal(t, want, address.Host+address.Path)
	}
	bucket.AddressingStyle = "dns"
	_, err := (&transfer{Client: newClient(t)}).s3Store(bucket)
	assert.ErrorContains(t, err, "addressingStyle")
}

func newPrivateBucket(t *testing.T, intercept interceptor) events.Location {
	server := httptest.NewUnstartedServer(s3Handler(t, intercept))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	bucket := bucketAt(server)
	bucket.S3.CASecret = secretOf(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return bucket
}

func TestAPrivateAuthority(t *testing.T) {
	c, bucket := newClient(t), newPrivateBucket(t, nil)
	assert.NoError(t, trySave(t, c, bucket))
	bucket.S3.CASecret = secretOf("garbage")
	assert.ErrorContains(t, trySave(t, c, bucket), "caSecret holds no")
	bucket.S3.CASecret = &events.SecretKey{Name: "ca", Key: "missing"}
	assert.ErrorContains(t, trySave(t, c, bucket), `key "missing" of secret "ca"`)
	bucket.S3.CASecret.Optional = true
	assert.ErrorContains(t, trySave(t, c, bucket), "unknown authority")
}

func TestServerSideEncryption(t *testing.T) {
	var seen recorder
	c, bucket := newClient(t), newPrivateBucket(t, seen.intercept)
	with := func(options events.Encryption) events.Location {
		options.EnableEncryption = true
		bucket.S3.EncryptionOptions = &options
		return bucket
	}
	require.NoError(t, trySave(t, c, with(events.Encryption{})))
	assert.Equal(t, "AES256", seen.header("PUT", encrypt.SseGenericHeader))

	save(t, c, with(events.Encryption{KMSKeyID: "k1", KMSEncryptionContext: `{"team": "a"}`}), none, noise(partSize+1))
	assert.Empty(t, seen.header("PUT", encrypt.SseGenericHeader), "S3 refuses it on a part")
	require.NoError(t, trySave(t, c, bucket))
	assert.Equal(t, "aws:kms", seen.header("PUT", encrypt.SseGenericHeader))
	assert.Equal(t, "k1", seen.header("PUT", encrypt.SseKmsKeyID))
	assert.Equal(t, base64.StdEncoding.EncodeToString([]byte(`{"team":"a"}`)), seen.header("PUT", encrypt.SseEncryptionContext))
	require.NoError(t, tryLoad(t, c, bucket))
	assert.Empty(t, seen.header("GET", encrypt.SseGenericHeader), "S3 refuses it on a read")

	password, want := secretOf("passphrase"), http.Header{}
	encrypt.DefaultPBKDF([]byte("passphrase"), []byte("bucketkey")).Marshal(want)
	save(t, c, with(events.Encryption{ServerSideCustomerKeySecret: password}), none, noise(partSize+1))
	require.NoError(t, c.Load(t.Context(), events.Artifact{Location: bucket}, filepath.Join(t.TempDir(), "input")))
	assert.Equal(t, want.Get(encrypt.SseCustomerKey), seen.header("GET", encrypt.SseCustomerKey))
	require.NoError(t, c.Delete(t.Context(), bucket))
	for _, method := range []string{"PUT", "POST", "HEAD"} {
		assert.Equal(t, want.Get(encrypt.SseCustomerKey), seen.header(method, encrypt.SseCustomerKey), method)
	}

	assert.ErrorContains(t, trySave(t, c, with(events.Encryption{KMSKeyID: "k1", KMSEncryptionContext: "{"})), "kmsEncryptionContext")
	assert.ErrorContains(t, trySave(t, c, with(events.Encryption{KMSKeyID: "k1", ServerSideCustomerKeySecret: password})), "cannot both")
	bucket.S3.Insecure = true
	assert.ErrorContains(t, trySave(t, c, with(events.Encryption{ServerSideCustomerKeySecret: password})), "insecure endpoint")
}
