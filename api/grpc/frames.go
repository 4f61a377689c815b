package grpc

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/wakeline/wakeline/api/grpc/transcode"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
)

// A frame starts with a byte that says whether it is compressed, and four of its message's length.
const frameHeaderBytes = 5

// readRequest gives a call's one message as JSON, which is counted as memory until ctx ends. The limit of a REST body
// holds for both forms.
func readRequest(ctx context.Context, c *web.Call, bodies app.Bodies, message *transcode.Message) (json.RawMessage, error) {
	body := http.MaxBytesReader(nil, c.Body, frameHeaderBytes+spec.MaxManifestBytes)
	request, err := bodies.ReadAs(ctx, body, func(frame []byte) ([]byte, error) { return readFrame(frame, message) })
	if err != nil {
		return nil, web.Unread(err)
	}
	return request, nil
}

func readFrame(frame []byte, message *transcode.Message) ([]byte, error) {
	if len(frame) < frameHeaderBytes || int(binary.BigEndian.Uint32(frame[1:])) != len(frame)-frameHeaderBytes {
		return nil, app.Invalid("the request must be one whole message")
	}
	if isCompressed := frame[0] != 0; isCompressed {
		return nil, app.Errorf(app.CodeUnimplemented, "a request cannot be compressed")
	}
	request, err := message.ToJSON(frame[frameHeaderBytes:], spec.MaxManifestBytes)
	if errors.Is(err, transcode.ErrTooLarge) {
		return nil, app.Invalid("the request is over %d MiB as JSON", spec.MaxManifestBytes>>20)
	}
	if err != nil {
		return nil, app.Invalid("the request cannot be read: %v", err)
	}
	return request, nil
}

// pieces are the parts of a message, so that one which is large and shared need not be copied.
type pieces [][]byte

func (p pieces) size() (size int) {
	for _, piece := range p {
		size += len(piece)
	}
	return size
}

func (p pieces) framed() pieces {
	return append(pieces{binary.BigEndian.AppendUint32(make([]byte, 1, frameHeaderBytes), uint32(p.size()))}, p...)
}

func (p pieces) compressedFrame() []byte {
	out := bytes.NewBuffer(make([]byte, frameHeaderBytes))
	writer, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // The level is valid, and a buffer takes every write.
	for _, piece := range p {
		_, _ = writer.Write(piece)
	}
	_ = writer.Close()
	frame := out.Bytes()
	frame[0] = 1
	binary.BigEndian.PutUint32(frame[1:], uint32(len(frame)-frameHeaderBytes))
	return frame
}

func (c *call) acceptsGzip() bool {
	accepted := strings.ReplaceAll(strings.Join(c.Header.Values("Grpc-Accept-Encoding"), ","), " ", "")
	return slices.Contains(strings.Split(accepted, ","), "gzip")
}

// reply sends the one message of an answer.
func (c *call) reply(message pieces) error {
	c.StartGRPC()
	_ = c.send(message.framed()) // Only a caller that has gone makes it fail.
	c.WriteWithin(0)             // The rest is written once the handler has returned.
	return nil
}

func (c *call) send(frames pieces) error {
	return c.patiently(frames.size(), func() error {
		for _, piece := range frames {
			if _, err := c.W.Write(piece); err != nil {
				return err
			}
		}
		return nil
	})
}

// patiently bounds a write. Under HTTP/2, a deadline that was left set would also end a stream that is only idle.
func (c *call) patiently(size int, write func() error) error {
	c.WriteWithin(size)
	err := write()
	_ = http.NewResponseController(c.W).SetWriteDeadline(time.Time{}) // A test's recorder has none.
	return err
}
