package artifacts

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
)

// objectStore is what the contract needs to know of a store. The tests that call inEachStore are part of it too.
type objectStore struct {
	name string
	// newBucket gives the key "key" of an empty bucket.
	newBucket func(*testing.T, interceptor) events.Location
	rename    func(events.Location, string)
	// isList and isPart tell requests apart, and deny answers as the store does if a right is lacking.
	isList, isPart func(*http.Request) bool
	deny           func(http.ResponseWriter, *http.Request) bool
	// toRead, toList and toDelete are in its errors.
	toRead, toList, toDelete string
}

func hasQuery(name, value string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		return r.URL.Query().Has(name) && strings.HasPrefix(r.URL.Query().Get(name), value)
	}
}

var objectStores = []objectStore{{
	name: "s3", newBucket: newBucket, rename: func(at events.Location, name string) { at.S3.Bucket = name },
	isList: hasQuery("list-type", ""), isPart: hasQuery("partNumber", ""),
	deny: func(w http.ResponseWriter, r *http.Request) bool {
		return refuse(w, r, http.StatusForbidden, "AccessDenied", "Access Denied")
	},
	toRead: "s3:GetObject", toList: "s3:ListBucket", toDelete: "s3:DeleteObject",
}, {
	name: "gcs", newBucket: newGoogleBucket, rename: func(at events.Location, name string) { at.GCS.Bucket = name },
	isList: hasQuery("prefix", ""), isPart: hasQuery("upload_id", ""),
	deny: func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, `{"error": {"code": 403, "message": "no access"}}`, http.StatusForbidden)
		return true
	},
	toRead: "storage.objects.get", toList: "storage.objects.list", toDelete: "storage.objects.delete",
}, {
	name: "azure", newBucket: newContainer, rename: func(at events.Location, name string) { at.Azure.Container = name },
	isList: hasQuery("comp", "list"), isPart: hasQuery("blockid", ""),
	deny: func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("X-Ms-Error-Code", "AuthorizationPermissionMismatch")
		return refuse(w, r, http.StatusForbidden, "AuthorizationPermissionMismatch", "")
	},
	toRead: "read blobs", toList: "list blobs", toDelete: "delete blobs",
}}

func inEachObjectStore(t *testing.T, test func(*testing.T, Client, objectStore)) {
	for _, store := range objectStores {
		t.Run(store.name, func(t *testing.T) { test(t, newClient(t), store) })
	}
}

func inEachStore(t *testing.T, test func(t *testing.T, c Client, at func(key string) events.Location)) {
	inEachObjectStore(t, func(t *testing.T, c Client, store objectStore) { test(t, c, store.newBucket(t, nil).WithKey) })
	t.Run("folder", func(t *testing.T) { test(t, newClient(t), inFolder) })
}

func answerBusy(w http.ResponseWriter, r *http.Request) bool {
	return refuse(w, r, http.StatusServiceUnavailable, "SlowDown", "")
}

func TestLargeObjectsGoInPartsAndOnlyAFailedPartGoesAgain(t *testing.T) {
	inEachObjectStore(t, func(t *testing.T, c Client, store objectStore) {
		for _, test := range []struct {
			archive     *events.Archive
			size, parts int
		}{{nil, 2*partSize + 1, 3}, {none, partSize + 1, 2}} {
			var tried atomic.Int32
			source := noise(test.size)
			bucket := store.newBucket(t, func(w http.ResponseWriter, r *http.Request) bool {
				if !store.isPart(r) {
					return false
				}
				try := tried.Add(1)
				return try >= 2 && try <= 4 && answerBusy(w, r)
			})
			save(t, c, bucket, test.archive, source)
			assert.EqualValues(t, test.parts+3, tried.Load())
			assert.True(t, source["."] == load(t, c, bucket, test.archive)["."])
			require.NoError(t, c.Delete(t.Context(), bucket))
			assert.Empty(t, list(t, c, bucket.WithKey("")), "an object in parts has its owner too")
		}
	})
}

func TestASaveThatEndsEarlyLeavesTheObjectAsItWas(t *testing.T) {
	inEachObjectStore(t, func(t *testing.T, c Client, store objectStore) {
		bucket := store.newBucket(t, nil)
		save(t, c, bucket, none, files{".": "old"})
		to, err := (&transfer{Client: c}).store(bucket)
		require.NoError(t, err)
		for _, size := range []int{10, partSize + 10} {
			err = to.put(t.Context(), "key", content{pack: func(w io.Writer) error {
				_, _ = w.Write(make([]byte, size))
				return assert.AnError
			}})
			assert.ErrorIs(t, err, assert.AnError)
		}
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		assert.ErrorIs(t, to.put(ended, "key", textContent("new")), context.Canceled)
		assert.Equal(t, "old", stored(t, c, bucket))
	})
}

func TestABusyStoreIsTriedAgainAtEveryRequest(t *testing.T) {
	inEachObjectStore(t, func(t *testing.T, c Client, store objectStore) {
		var requests atomic.Int32
		bucket := store.newBucket(t, func(w http.ResponseWriter, r *http.Request) bool {
			return requests.Add(1)%3 == 1 && answerBusy(w, r)
		})
		for archive, source := range map[*events.Archive]files{none: {"a": "1"}, tarred: {"b": "2"}} {
			requests.Store(0)
			save(t, c, bucket, archive, source)
			requests.Store(0)
			assert.Equal(t, source, load(t, c, bucket, archive))
			requests.Store(0)
			require.NoError(t, c.Delete(t.Context(), bucket))
			requests.Store(0)
			assert.Empty(t, list(t, c, bucket.WithKey("")))
		}
	})
}

func TestAMissingBucketIsNoMissingArtifact(t *testing.T) {
	inEachObjectStore(t, func(t *testing.T, c Client, store objectStore) {
		bucket := store.newBucket(t, nil)
		store.rename(bucket, "another")
		for _, err := range []error{tryLoad(t, c, bucket), trySave(t, c, bucket), c.Delete(t.Context(), bucket)} {
			assert.NotErrorIs(t, err, ErrNotFound)
			assert.ErrorContains(t, err, "://another/key")
		}
	})
}

func TestADeleteThatIsDeniedNamesTheRightThatItLacks(t *testing.T) {
	inEachObjectStore(t, func(t *testing.T, c Client, store objectStore) {
		isDelete := func(r *http.Request) bool { return r.Method == http.MethodDelete }
		isRead := func(r *http.Request) bool {
			return (r.Method == http.MethodGet || r.Method == http.MethodHead) && !store.isList(r)
		}
		for right, isDenied := range map[string]func(*http.Request) bool{
			store.toRead: isRead, store.toList: store.isList, store.toDelete: isDelete,
		} {
			var denied atomic.Int32
			bucket := store.newBucket(t, func(w http.ResponseWriter, r *http.Request) bool {
				return isDenied(r) && denied.Add(1) > 0 && store.deny(w, r)
			})
			save(t, c, bucket, none, files{"a": "1"})
			assert.Regexp(t, `\(this needs [^\n]*`+right, c.Delete(t.Context(), bucket))
			assert.EqualValues(t, 1, denied.Load(), "a refusal is not tried again")
		}
	})
}

// fake-gcs-server does not heed the condition, so only that it is sent can be seen there.
func TestADeleteIsOnConditionThatNobodyHasWrittenSince(t *testing.T) {
	c := newClient(t)
	later := c
	later.Owner = "later"
	var container events.Location
	container = newContainer(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodDelete {
			assert.NoError(t, later.Save(t.Context(), events.Artifact{Location: container, Archive: none}, files{".": "new"}.make(t)))
		}
		return false
	})
	save(t, c, container, none, files{".": "old"})
	require.NoError(t, c.Delete(t.Context(), container))
	assert.Equal(t, "new", stored(t, c, container))

	bucket := newGoogleBucket(t, func(w http.ResponseWriter, r *http.Request) bool {
		return hasQuery("ifGenerationMatch", "1")(r) && refuse(w, r, http.StatusPreconditionFailed, "", "")
	})
	save(t, c, bucket, none, files{".": "kept"})
	require.NoError(t, c.Delete(t.Context(), bucket))
	assert.Equal(t, "kept", stored(t, c, bucket))
}

func TestPagesOfAListingAreNeitherLostNorRepeated(t *testing.T) {
	pages := func(token, format string) http.Handler {
		var requests atomic.Int32
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch page := r.URL.Query().Get(token); {
			case requests.Add(1)%2 == 0:
				answerBusy(w, r)
			case page == "":
				fmt.Fprintf(w, format, "key/a", "second")
			default:
				fmt.Fprintf(w, format, "key/"+page, "")
			}
		})
	}
	const blobs = "<EnumerationResults><Blobs><Blob><Name>%s</Name></Blob></Blobs><NextMarker>%s</NextMarker></EnumerationResults>"
	for _, bucket := range []events.Location{
		googleBucketAt(t, pages("pageToken", `{"items": [{"name": %q}], "nextPageToken": %q}`), "bucket"),
		containerAt(serve(t, pages("marker", blobs)).URL, "container"),
	} {
		assert.Equal(t, []string{"key/a", "key/second"}, list(t, newClient(t), bucket))
	}
}
