package rest

import (
	"bytes"
	"encoding/json"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/wakeline/wakeline/api/web"
	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/app"
)

const (
	keepAliveEvery = 15 * time.Second
	// streamWriteTimeout drops a reader that has stopped reading.
	streamWriteTimeout = time.Minute
)

// patientWriter gives each write of a long answer time of its own.
type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(content []byte) (int, error) {
	w.extend()
	return w.ResponseWriter.Write(content)
}

func (w patientWriter) extend() { w.setDeadline(time.Now().Add(streamWriteTimeout)) }

// finish leaves the connection to serve another request. Under HTTP/2, a deadline would also end a stream that is idle.
func (w patientWriter) finish() { w.setDeadline(time.Time{}) }

func (w patientWriter) setDeadline(at time.Time) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(at) // A test's recorder has none.
}

// sender is an app.Sink that writes server-sent events, which the argo CLI asks for, or else lines of JSON.
type sender[T any] struct {
	// encode gives a message in pieces, so that one which is large and shared need not be copied.
	encode   func(T) (net.Buffers, error)
	asEvents bool

	mu     sync.Mutex
	w      patientWriter
	opened bool
}

// asResult encodes a message that has JSON of its own.
func asResult[T any](message T) (net.Buffers, error) {
	encoded, err := json.Marshal(wire.StreamLine[T]{Result: message})
	return net.Buffers{encoded}, err
}

// stream serves a route that has many answers. An error before the first is an ordinary one.
func stream[T any](encode func(T) (net.Buffers, error), produce func(*web.Call, app.Sink[T]) error) web.Handler {
	return func(c *web.Call) error {
		asEvents := strings.Contains(c.Header.Get("Accept"), "text/event-stream")
		out := &sender[T]{encode: encode, asEvents: asEvents, w: patientWriter{c.W}}
		defer out.w.finish()
		err := out.keepAliveDuring(func() error { return produce(c, out) })
		switch {
		case app.SessionHasEnded(c.Context()):
			err = app.ErrSessionEnded
		case c.Context().Err() != nil:
			return nil // The caller has hung up.
		}
		if err == nil || !out.opened {
			return err
		}
		public := c.Public(err)
		status := web.StatusOf(public)
		encoded, _ := json.Marshal(wire.StreamLine[any]{Error: &wire.StreamError{ // Strings and numbers always encode.
			GRPCCode: int(public.Code), HTTPCode: status, Message: public.Message, HTTPStatus: http.StatusText(status),
		}})
		_ = out.write(out.frame(nil, net.Buffers{encoded})) // There is nobody left to tell.
		_ = out.Flush()
		return nil
	}
}

func (s *sender[T]) keepAliveDuring(produce func() error) error {
	if !s.asEvents {
		return produce()
	}
	done := make(chan struct{})
	var keepingAlive sync.WaitGroup
	defer keepingAlive.Wait()
	defer close(done)
	keepingAlive.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(keepAliveEvery):
			}
			// The producer's next write fails too.
			_ = s.write(net.Buffers{[]byte(":\n")})
			_ = s.Flush()
		}
	})
	return produce()
}

// Open sends the headers.
func (s *sender[T]) Open() error {
	contentType := "application/json"
	if s.asEvents {
		contentType = "text/event-stream"
	}
	s.mu.Lock()
	s.opened = true
	s.w.Header().Set("Content-Type", contentType)
	s.w.Header().Set("X-Accel-Buffering", "no")
	s.w.WriteHeader(http.StatusOK)
	s.mu.Unlock()
	return s.Flush()
}

// Send gathers several messages into one write.
func (s *sender[T]) Send(messages ...T) error {
	var pieces net.Buffers
	for _, message := range messages {
		encoded, err := s.encode(message)
		if err != nil {
			return err
		}
		pieces = s.frame(pieces, encoded)
	}
	if len(messages) > 1 {
		pieces = net.Buffers{bytes.Join(pieces, nil)}
	}
	return s.write(pieces)
}

var eventStart, eventEnd, lineEnd = []byte("data: "), []byte("\n\n"), []byte("\n")

// frame adds a message to those before it.
func (s *sender[T]) frame(before, message net.Buffers) net.Buffers {
	if s.asEvents {
		return append(append(append(before, eventStart), message...), eventEnd)
	}
	return append(append(before, message...), lineEnd)
}

func (s *sender[T]) write(pieces net.Buffers) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.opened {
		return nil
	}
	s.w.extend()
	defer s.w.finish()
	_, err := pieces.WriteTo(s.w.ResponseWriter)
	return err
}

// Flush sends what has been written.
func (s *sender[T]) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.opened {
		return nil
	}
	s.w.extend()
	defer s.w.finish()
	return http.NewResponseController(s.w.ResponseWriter).Flush()
}
