package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	keepAliveEvery = 15 * time.Second
	// streamWriteTimeout drops a reader that has stopped reading.
	streamWriteTimeout = time.Minute
)

// StreamLine is one message of a stream.
type StreamLine[T any] struct {
	Result T            `json:"result,omitzero"`
	Error  *StreamError `json:"error,omitempty"`
}

// StreamError is a failure after a stream has begun.
type StreamError struct {
	GRPCCode   int    `json:"grpc_code"`
	HTTPCode   int    `json:"http_code"`
	Message    string `json:"message"`
	HTTPStatus string `json:"http_status"`
}

// sender writes a stream as server-sent events, which the argo CLI asks for, or else as lines of JSON.
type sender struct {
	mu       sync.Mutex
	w        http.ResponseWriter
	asEvents bool
	opened   bool
}

// stream serves a route that has many answers. An error before the first is an ordinary one.
func (s *Server) stream(produce func(context.Context, *http.Request, *sender) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := s.untilDraining(r.Context())
		out := &sender{w: w, asEvents: strings.Contains(r.Header.Get("Accept"), "text/event-stream")}
		var keepingAlive sync.WaitGroup
		var denial error
		keepingAlive.Go(func() {
			if denial = out.keepAlive(ctx, func() error { return s.revoked(r) }); denial != nil {
				cancel()
			}
		})
		err := produce(ctx, r, out)
		if s.Draining.Err() != nil {
			err = &Error{Code: codeUnavailable, Message: "the service is shutting down"}
		}
		cancel()
		keepingAlive.Wait()
		err = cmp.Or(denial, err)
		hungUp := r.Context().Err() != nil
		if sessionHasEnded(r) {
			err, hungUp = errSessionEnded, false
		}
		switch {
		case err == nil || hungUp:
		case !out.opened:
			s.refuse(w, r, err)
		default:
			public := s.publicError(r, err)
			status := httpStatuses[public.Code]
			_ = out.sendLine(StreamLine[any]{Error: &StreamError{public.Code, status, public.Message, http.StatusText(status)}})
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // The connection may serve another request.
	}
}

func (s *Server) untilDraining(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	stop := context.AfterFunc(s.Draining, cancel)
	return ctx, func() { stop(); cancel() }
}

// open sends the headers, so that the caller knows that it has been let in.
func (s *sender) open() error {
	s.mu.Lock()
	s.opened = true
	s.w.Header().Set("Content-Type", map[bool]string{true: "text/event-stream", false: "application/json"}[s.asEvents])
	s.w.Header().Set("X-Accel-Buffering", "no")
	s.mu.Unlock()
	return s.write("%s", nil)
}

func (s *sender) send(result any) error { return s.sendLine(StreamLine[any]{Result: result}) }

func (s *sender) sendLine(line StreamLine[any]) error {
	encoded, err := json.Marshal(line)
	if err != nil {
		return err
	}
	before, after := s.framing()
	return s.write(before+"%s"+after, encoded)
}

func (s *sender) write(format string, text []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.opened {
		return nil
	}
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(streamWriteTimeout)) // A test's recorder has none.
	if _, err := fmt.Fprintf(s.w, format, text); err != nil {
		return err
	}
	return control.Flush()
}

// keepAlive goes on until ctx ends, or the caller has lost the right to listen.
func (s *sender) keepAlive(ctx context.Context, revoked func() error) error {
	ticker := time.NewTicker(keepAliveEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if err := revoked(); err != nil {
			return err
		} else if s.asEvents {
			_ = s.write(":%s\n", nil) // The producer's next write fails too.
		}
	}
}

// framing is what goes around each message.
func (s *sender) framing() (before, after string) {
	if s.asEvents {
		return "data: ", "\n\n"
	}
	return "", "\n"
}
