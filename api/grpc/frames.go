package grpc

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/wakeline/wakeline/api/grpc/transcode"
	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/domain/spec"
)

const (
	// A frame starts with a byte that says whether it is compressed, and four of its message's length.
	frameHeaderBytes = 5
	// writeTimeout drops a reader that has stopped reading.
	writeTimeout = time.Minute
)

var errTooLarge = app.Invalid("the request is over %d MiB", spec.MaxManifestBytes>>20)

// readRequest gives a call's one message as JSON. The limit of a REST body holds for both forms.
func readRequest(c *web.Call, message *transcode.Message) (json.RawMessage, error) {
	frame, err := c.ReadBody(frameHeaderBytes + spec.MaxManifestBytes)
	if err != nil {
		return nil, err
	}
	if len(frame) < frameHeaderBytes || int(binary.BigEndian.Uint32(frame[1:])) != len(frame)-frameHeaderBytes {
		return nil, app.Invalid("the request must be one whole message")
	}
	encoded := frame[frameHeaderBytes:]
	if isCompressed := frame[0] != 0; isCompressed {
		encoded, err = decompress(c, encoded)
		if err != nil {
			return nil, err
		}
	}
	request, err := message.ToJSON(encoded, spec.MaxManifestBytes)
	if errors.Is(err, transcode.ErrTooLarge) {
		return nil, errTooLarge
	}
	if err != nil {
		return nil, app.Invalid("the request cannot be read: %v", err)
	}
	return request, nil
}

func decompress(c *web.Call, compressed []byte) ([]byte, error) {
	if c.Header.Get("Grpc-Encoding") != "gzip" {
		c.W.Header().Set("Grpc-Accept-Encoding", "gzip")
		return nil, app.Errorf(app.CodeUnimplemented, "a request can be compressed only with gzip")
	}
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, app.Invalid("the request cannot be decompressed: %v", err)
	}
	plain, err := io.ReadAll(io.LimitReader(reader, spec.MaxManifestBytes+1))
	if err != nil {
		return nil, app.Invalid("the request cannot be decompressed: %v", err)
	}
	if len(plain) > spec.MaxManifestBytes {
		return nil, errTooLarge
	}
	return plain, nil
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

// reply sends the one message of an answer.
func (c *call) reply(message pieces) error {
	c.StartGRPC()
	_ = c.send(message.framed()) // Only a caller that has gone makes it fail.
	return nil
}

func (c *call) send(frames pieces) error {
	return c.patiently(func() error {
		for _, piece := range frames {
			if _, err := c.W.Write(piece); err != nil {
				return err
			}
		}
		return nil
	})
}

// patiently bounds a write. Under HTTP/2, a deadline that was left set would also end a stream that is only idle.
func (c *call) patiently(write func() error) error {
	response := http.NewResponseController(c.W)
	_ = response.SetWriteDeadline(time.Now().Add(writeTimeout)) // A test's recorder has none.
	err := write()
	_ = response.SetWriteDeadline(time.Time{})
	return err
}
