package artifacts

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"fmt"
	"io"
	"mime"
	"path"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// An archive is sent from partBuffers buffers, and so can have partSize * maxParts bytes: 156 GiB.
// A plain file is sent from disk, in parts as large as it needs.
const (
	partSize      = 16 << 20
	partBuffers   = 2
	parallelParts = 4
	maxParts      = 10_000 // S3's limit, which is the lowest.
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

// parts gives the content piece by piece. stop ends the packing.
func (c content) parts() (next func() (part, error), stop func()) {
	if c.file != nil {
		return fileParts(c.file), func() {}
	}
	stream := c.reader()
	return streamParts(stream), func() { discard(stream) }
}

// send tries a part until it is stored. The store checks it against its MD5, which buckets with object locks demand.
func (p part) send(ctx context.Context, request func(body *io.SectionReader, digest []byte) error) error {
	defer p.release()
	sum := md5.New()
	if _, err := io.Copy(sum, p); err != nil {
		return err
	}
	return retry(ctx, func() error { return request(io.NewSectionReader(p, 0, p.Size()), sum.Sum(nil)) })
}

// partRequest sends the part of a number, which counts from 1.
type partRequest func(ctx context.Context, number int, body *io.SectionReader, digest []byte) error

// sendParts sends several at once, and gives their count.
func sendParts(ctx context.Context, first part, next func() (part, error), request partRequest) (count int, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelParts)
	for current := first; err == nil && current.Size() > 0; {
		if count == maxParts {
			err = fmt.Errorf("the archive is larger than %d GiB; save it with archive: none", partSize*maxParts>>30)
			break
		}
		count++
		piece, number := current, count
		group.Go(func() error {
			return piece.send(ctx, func(body *io.SectionReader, digest []byte) error {
				return request(ctx, number, body, digest)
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
	return count, cmp.Or(sendErr, err)
}

func contentType(key string) string {
	return cmp.Or(mime.TypeByExtension(path.Ext(key)), "application/octet-stream")
}
