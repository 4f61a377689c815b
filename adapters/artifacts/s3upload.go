package artifacts

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"io"
	"mime"
	"path"
	"runtime"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"
)

// An archive is sent from partBuffers buffers, and so can have partSize * maxParts bytes: 156 GiB.
// A plain file is sent from disk, in parts as large as it needs.
const (
	partSize      = 16 << 20
	partBuffers   = 2
	parallelParts = 4
	maxParts      = 10_000 // S3's limit.
	abortTimeout  = 10 * time.Second
)

// part is a piece of an object that can be read again, until it is released.
type part struct {
	*io.SectionReader
	last    bool
	release func()
}

func fileParts(file *io.SectionReader) func() (part, error) {
	size, offset := max(partSize, file.Size()/maxParts+1), int64(0)
	return func() (part, error) {
		section := io.NewSectionReader(file, offset, min(size, file.Size()-offset))
		offset += section.Size()
		return part{section, offset == file.Size(), func() {}}, nil
	}
}

// streamParts waits for a part to be released once all the buffers are in use.
func streamParts(stream io.Reader) func() (part, error) {
	free := make(chan []byte, partBuffers)
	for range partBuffers {
		free <- nil
	}
	return func() (part, error) {
		buffer := <-free
		runtime.GC() // Left alone, the collector lets garbage grow as large as the buffers.
		if buffer == nil {
			buffer = make([]byte, partSize)
		}
		size, err := io.ReadFull(stream, buffer)
		last := err == io.EOF || err == io.ErrUnexpectedEOF
		if err != nil && !last {
			return part{}, err
		}
		return part{io.NewSectionReader(bytes.NewReader(buffer), 0, int64(size)), last, func() { free <- buffer }}, nil
	}
}

// send tries a part until it is stored. The store checks it against its MD5, which buckets with object locks demand.
func (p part) send(ctx context.Context, request func(body io.Reader, digest string) error) error {
	defer p.release()
	sum := md5.New()
	if _, err := io.Copy(sum, p); err != nil {
		return err
	}
	digest := base64.StdEncoding.EncodeToString(sum.Sum(nil))
	return retry(ctx, func() error { return request(io.NewSectionReader(p, 0, p.Size()), digest) })
}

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
		ContentType:          mime.TypeByExtension(path.Ext(key)),
		ServerSideEncryption: s.encryption(key),
		DisableContentSha256: true,
	}
	var next func() (part, error)
	if from.file != nil {
		next = fileParts(from.file)
	} else {
		stream := from.reader()
		defer discard(stream)
		next = streamParts(stream)
	}
	first, err := next()
	if err != nil {
		return err
	}
	if !first.last {
		return multipart{s3Store: s, key: key, options: options}.upload(ctx, first, next)
	}
	return first.send(ctx, func(body io.Reader, digest string) error {
		_, err := s.api.PutObject(ctx, s.Bucket, key, body, first.Size(), digest, "", options)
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
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelParts)
	sent, count := make([]minio.CompletePart, maxParts), 0
	var err error
	for current := first; err == nil && current.Size() > 0; {
		if count == maxParts {
			err = fmt.Errorf("the archive is larger than %d GiB; save it with archive: none", partSize*maxParts>>30)
			break
		}
		count++
		piece, number := current, count
		group.Go(func() error {
			return piece.send(ctx, func(body io.Reader, digest string) error {
				options := minio.PutObjectPartOptions{
					Md5Base64: digest, SSE: customerKey(m.options.ServerSideEncryption), DisableContentSha256: true,
				}
				stored, err := m.api.PutObjectPart(ctx, m.Bucket, m.key, m.id, number, body, piece.Size(), options)
				sent[number-1] = minio.CompletePart{PartNumber: number, ETag: stored.ETag}
				return err
			})
		})
		if current.last {
			break
		}
		err = ctx.Err()
		if err == nil {
			current, err = next()
		}
	}
	sendErr := group.Wait()
	return sent[:count], cmp.Or(sendErr, err)
}
