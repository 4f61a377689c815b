package artifacts

import (
	"context"
	"encoding/base64"
	"io"
	"time"

	"github.com/minio/minio-go/v7"
)

const abortTimeout = 10 * time.Second

func (s *s3Store) put(ctx context.Context, key string, from content) error {
	err := s.upload(ctx, key, from)
	if s.CreateBucketIfNotPresent == nil || !hasCode(err, minio.NoSuchBucket) {
		return err
	}
	if err := s.createBucket(ctx); err != nil {
		return err
	}
	return s.upload(ctx, key, from)
}

func (s *s3Store) upload(ctx context.Context, key string, from content) error {
	options := minio.PutObjectOptions{
		UserMetadata:         map[string]string{ownerMetadata: s.owner},
		ContentType:          contentType(key),
		ServerSideEncryption: s.encryption(key),
		DisableContentSha256: true,
	}
	next, stop := from.parts()
	defer stop()
	first, err := next()
	if err != nil {
		return err
	}
	if !first.last {
		return multipart{s3Store: s, key: key, options: options}.upload(ctx, first, next)
	}
	return first.send(ctx, func(body *io.SectionReader, digest []byte) error {
		_, err := s.api.PutObject(ctx, s.Bucket, key, body, body.Size(), base64.StdEncoding.EncodeToString(digest), "", options)
		return err
	})
}

// multipart is the upload of one object in parts. The library's own buffers files too, and starts over at a failure.
type multipart struct {
	*s3Store
	key     string
	options minio.PutObjectOptions
	id      string
}

func (m multipart) upload(ctx context.Context, first part, next func() (part, error)) error {
	err := retry(ctx, func() (err error) {
		m.id, err = m.api.NewMultipartUpload(ctx, m.Bucket, m.key, m.options)
		return err
	})
	if err != nil {
		return err
	}
	parts, err := m.sendParts(ctx, first, next)
	if err == nil {
		err = retry(ctx, func() error {
			_, err := m.api.CompleteMultipartUpload(ctx, m.Bucket, m.key, m.id, parts,
				minio.PutObjectOptions{ServerSideEncryption: customerKey(m.options.ServerSideEncryption)})
			return err
		})
	}
	if err != nil {
		// Parts that are left behind are invisible, and are paid for.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_ = m.api.AbortMultipartUpload(ctx, m.Bucket, m.key, m.id)
	}
	return err
}

func (m multipart) sendParts(ctx context.Context, first part, next func() (part, error)) ([]minio.CompletePart, error) {
	sent := make([]minio.CompletePart, maxParts)
	count, err := sendParts(ctx, first, next, func(ctx context.Context, number int, body *io.SectionReader, digest []byte) error {
		options := minio.PutObjectPartOptions{
			Md5Base64: base64.StdEncoding.EncodeToString(digest), SSE: customerKey(m.options.ServerSideEncryption),
			DisableContentSha256: true,
		}
		stored, err := m.api.PutObjectPart(ctx, m.Bucket, m.key, m.id, number, body, body.Size(), options)
		sent[number-1] = minio.CompletePart{PartNumber: number, ETag: stored.ETag}
		return err
	})
	return sent[:count], err
}
