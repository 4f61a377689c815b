package artifacts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/minio/minio-go/v7"
)

// With a pause that doubles, the tries span about a minute.
const tries = 8

var firstPause = 500 * time.Millisecond

func retry(ctx context.Context, do func() error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier = firstPause, 2
	var last error
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		last = do()
		if last != nil && !transient(last) {
			return struct{}{}, backoff.Permanent(last)
		}
		return struct{}{}, last
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(tries), backoff.WithMaxElapsedTime(0))
	if err != nil {
		return last // The store's reason says more than that ctx has ended.
	}
	return nil
}

// StatusError is an HTTP server's refusal. A Cloner returns it too, so that a busy server is tried again.
type StatusError int

func (s StatusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(s), http.StatusText(int(s)))
}

// brokenOff marks an answer that ended while a library read it.
func brokenOff(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return interrupted{err}
	}
	return err
}

// answered is a store's refusal, with its own words for the reason.
func answered(status int, reason string) error {
	if reason == "" {
		return StatusError(status)
	}
	return fmt.Errorf("%w: %s", StatusError(status), reason)
}

func transient(err error) bool {
	var (
		status  StatusError
		refusal minio.ErrorResponse
		socket  *net.OpError
		request *url.Error
	)
	switch {
	case errors.As(err, new(interrupted)):
		return true
	case errors.As(err, &status):
		return busy(int(status))
	case errors.As(err, &refusal):
		return busy(refusal.StatusCode) ||
			slices.Contains([]string{"RequestTimeout", "InternalError", "SlowDown", "OperationAborted"}, refusal.Code)
	case errors.As(err, &socket):
		return socket.Op != "remote error" // That is a TLS alert, such as for a wrong client certificate.
	case errors.As(err, &request):
		return request.Timeout() || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	}
	return false
}

func busy(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented
}

// interrupted is a connection that broke off, as opposed to an archive that is itself cut short.
type interrupted struct{ error }

func (i interrupted) Unwrap() error { return i.error }

// download marks the errors of a response's body as interruptions.
type download struct{ io.ReadCloser }

func (d download) Read(into []byte) (int, error) {
	n, err := d.ReadCloser.Read(into)
	if err != nil && err != io.EOF {
		err = interrupted{err}
	}
	return n, err
}
