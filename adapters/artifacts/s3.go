package artifacts

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/minio/minio-go/v7"

	"github.com/wakeline/wakeline/events"
)

// ownerMetadata is sent as x-amz-meta-wakeline-owner.
const ownerMetadata = "Wakeline-Owner"

var addressingStyles = map[string]minio.BucketLookupType{
	"": minio.BucketLookupAuto, "path": minio.BucketLookupPath, "virtual-hosted": minio.BucketLookupDNS,
}

type s3Store struct {
	events.S3Bucket
	api        minio.Core
	owner      string
	encryption encryption

	bucketCreation sync.Once
	bucketProblem  error
}

func (t *transfer) s3Store(bucket events.S3Bucket) (keyedStore, error) {
	style, known := addressingStyles[bucket.AddressingStyle]
	if !known {
		return nil, fmt.Errorf("addressingStyle %q is neither path nor virtual-hosted", bucket.AddressingStyle)
	}
	transport, err := t.s3Transport(bucket)
	if err != nil {
		return nil, err
	}
	identity, err := t.s3Credentials(bucket)
	if err != nil {
		return nil, err
	}
	encryption, err := t.encryption(bucket)
	if err != nil {
		return nil, fmt.Errorf("encryptionOptions: %w", err)
	}
	client, err := minio.New(bucket.Endpoint, &minio.Options{
		Creds: identity, Secure: !bucket.Insecure, Region: bucket.Region, BucketLookup: style, Transport: transport,
		MaxRetries: 2, // The second is how the library follows a bucket to its region. Patience is retry's job.
	})
	if err != nil {
		return nil, fmt.Errorf("endpoint: %w", err)
	}
	return &s3Store{S3Bucket: bucket, api: minio.Core{Client: client}, owner: t.Owner, encryption: encryption}, nil
}

func (t *transfer) s3Transport(bucket events.S3Bucket) (*http.Transport, error) {
	transport := t.newTransport()
	transport.DisableCompression = true
	authority, err := t.secret(bucket.CASecret)
	if err != nil || authority == "" {
		return transport, err
	}
	// The public authorities stay, for STS.
	transport.TLSClientConfig.RootCAs, err = x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(authority)) {
		return nil, errors.New("caSecret holds no PEM certificate")
	}
	return transport, nil
}

func (s *s3Store) open(ctx context.Context, key string) (io.ReadCloser, int64, error) {
	if namesFolder(key) {
		return nil, 0, ErrNotFound
	}
	options := minio.GetObjectOptions{ServerSideEncryption: s.encryption(key)}
	body, info, _, err := s.api.GetObject(ctx, s.Bucket, key, options)
	if err == nil && info.Size == 0 {
		// SeaweedFS answers a GET of a folder with an empty file, and only a HEAD with the truth.
		discard(body)
		body = http.NoBody
		_, err = s.api.StatObject(ctx, s.Bucket, key, options)
	}
	if hasCode(err, minio.NoSuchKey) {
		return nil, 0, ErrNotFound
	}
	if err != nil {
		return nil, 0, err
	}
	return download{body}, info.Size, nil
}

func (s *s3Store) walk(ctx context.Context, prefix string, visit func(string) error) error {
	var last string
	var stopped error
	err := retry(ctx, func() error {
		remaining := minio.ListObjectsOptions{Prefix: prefix, Recursive: true, StartAfter: last}
		for object := range s.api.ListObjectsIter(ctx, s.Bucket, remaining) {
			if object.Err != nil {
				return s3Needs("s3:ListBucket", object.Err)
			}
			stopped = visit(object.Key)
			if stopped != nil {
				break
			}
			last = object.Key
		}
		return nil
	})
	// The library ends a listing without a word when ctx does.
	return cmp.Or(stopped, err, ctx.Err())
}

func (s *s3Store) removeOwned(ctx context.Context, key string) error {
	if namesFolder(key) {
		return nil
	}
	options := minio.StatObjectOptions{ServerSideEncryption: s.encryption(key)}
	err := retry(ctx, func() error {
		info, err := s.api.StatObject(ctx, s.Bucket, key, options)
		if err != nil || info.UserMetadata[ownerMetadata] != s.owner {
			return s3Needs("s3:GetObject and s3:ListBucket, to see who wrote the object", err)
		}
		return s3Needs("s3:DeleteObject", s.api.RemoveObject(ctx, s.Bucket, key, minio.RemoveObjectOptions{}))
	})
	if hasCode(err, minio.NoSuchKey) {
		return nil
	}
	return err
}

// createBucket runs once a write has found no bucket, so that writing to one that exists needs no right to create it.
func (s *s3Store) createBucket(ctx context.Context) error {
	s.bucketCreation.Do(func() {
		options := minio.MakeBucketOptions{Region: s.Region, ObjectLocking: s.CreateBucketIfNotPresent.ObjectLocking}
		err := retry(ctx, func() error { return s.api.MakeBucket(ctx, s.Bucket, options) })
		if err != nil && !hasCode(err, minio.BucketAlreadyOwnedByYou) && !hasCode(err, minio.BucketAlreadyExists) {
			s.bucketProblem = fmt.Errorf("create the bucket: %w", err)
		}
	})
	return s.bucketProblem
}

func s3Needs(rights string, err error) error {
	return needs(rights, hasCode(err, minio.AccessDenied), err)
}

func hasCode(err error, code string) bool {
	var refusal minio.ErrorResponse
	return errors.As(err, &refusal) && refusal.Code == code
}
