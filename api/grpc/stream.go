package grpc

import (
	"bytes"
	"net/http"
	"sync"

	"github.com/wakeline/wakeline/app"
)

// mostStreamRequestBytes is as for REST's address and headers. A stream holds its request for long, and so uncounted.
const mostStreamRequestBytes = 128 << 10

// sender is an app.Sink that writes a frame for each message.
type sender[T any] struct {
	// encode gives a whole frame.
	encode func(*call, T) (pieces, error)

	mu     sync.Mutex
	call   *call
	opened bool
}

// stream serves a method that has many answers.
func stream[Request, T any](encode func(*call, T) (pieces, error), produce func(*call, Request, app.Sink[T]) error) handler {
	return typed(func(c *call, request Request) error {
		if len(c.request) > mostStreamRequestBytes {
			return app.Invalid("the request for a stream is over %d KiB", mostStreamRequestBytes>>10)
		}
		c.releaseRequest()
		err := produce(c, request, &sender[T]{encode: encode, call: c})
		c.WriteWithin(0) // For the trailers.
		switch {
		case app.SessionHasEnded(c.Context()):
			return app.ErrSessionEnded
		case c.Context().Err() != nil:
			return nil //nolint:nilerr // The caller has hung up.
		}
		return err
	})
}

// Open sends the headers.
func (s *sender[T]) Open() error {
	s.mu.Lock()
	s.opened = true
	s.call.StartGRPC()
	s.mu.Unlock()
	return s.Flush()
}

// Send gathers several messages into one write.
func (s *sender[T]) Send(messages ...T) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.opened {
		return nil
	}
	var frames pieces
	for _, message := range messages {
		encoded, err := s.encode(s.call, message)
		if err != nil {
			return err
		}
		frames = append(frames, encoded...)
	}
	if len(messages) > 1 {
		frames = pieces{bytes.Join(frames, nil)}
	}
	return s.call.send(frames)
}

// Flush sends what has been written.
func (s *sender[T]) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.opened {
		return nil
	}
	return s.call.patiently(0, http.NewResponseController(s.call.W).Flush)
}
