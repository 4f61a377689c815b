package grpc

import (
	"encoding/json"
	"runtime"
	"sync"
	"weak"

	"github.com/wakeline/wakeline/api/grpc/transcode"
)

// sharedFrom is the size of JSON from which looking for its protobuf is cheaper than making it.
const sharedFrom = 4 << 10

// answers has what the answers of all calls share.
type answers struct {
	// encodings has an *encoding for each documentKey. The use cases give all who read a workflow the
	// same JSON, and its protobuf is kept for as long as that is.
	encodings sync.Map
}

type documentKey struct {
	start   weak.Pointer[byte]
	size    int
	message *transcode.Message
}

// encoding is one document's. Nobody may change its bytes.
type encoding struct {
	once sync.Once
	transcode.Encoded

	mu sync.Mutex
	// compressed has whole frames that end with it, by what they have before it.
	compressed map[string][]byte
}

func (a *answers) encode(message *transcode.Message, document json.RawMessage) *encoding {
	if len(document) < sharedFrom {
		return &encoding{Encoded: message.FromJSON(document)}
	}
	key := documentKey{weak.Make(&document[0]), len(document), message}
	kept, wasKept := a.encodings.LoadOrStore(key, &encoding{})
	if !wasKept {
		runtime.AddCleanup(&document[0], func(key documentKey) { a.encodings.Delete(key) }, key)
	}
	shared := kept.(*encoding)
	shared.once.Do(func() { shared.Encoded = message.FromJSON(document) })
	return shared
}

// compressedAfter gives the frame of a message that has start before the document.
func (e *encoding) compressedAfter(start []byte) []byte {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.compressed == nil {
		e.compressed = map[string][]byte{}
	}
	if e.compressed[string(start)] == nil {
		e.compressed[string(start)] = pieces{start, e.Bytes}.compressedFrame()
	}
	return e.compressed[string(start)]
}

func (c *call) encode(message *transcode.Message, document json.RawMessage) *encoding {
	encoded := c.answers.encode(message, document)
	c.warnOfLost(encoded.Lost)
	return encoded
}

func (c *call) warnOfLost(fields []string) {
	for _, field := range fields {
		c.WarnAtEnd(field + ": is left out, since Argo's protobuf has no place for it; REST shows it")
	}
}
