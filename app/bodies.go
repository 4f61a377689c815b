package app

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/wakeline/wakeline/controller/memory"
)

// Bodies counts what requests bring against the service's memory.
type Bodies struct{ pool *memory.Pool }

// Read reads a request's body, as the service has memory for that and for what it will decode to. It is counted
// until ctx ends. A slow sender holds at most twice what it has sent. An error of the reader's is passed on as it is.
func (b Bodies) Read(ctx context.Context, from io.Reader) ([]byte, error) {
	// decodedGrowth is what a manifest takes while it is decoded, checked and stored, for each of its bytes.
	const firstRead, decodedGrowth = 2 << 10, 16
	claim := b.pool.Claim()
	defer untilAnswered(ctx, claim.Release)
	body := make([]byte, 0, firstRead)
	for {
		count, err := from.Read(body[len(body):cap(body)])
		body = body[:len(body)+count]
		if errors.Is(err, io.EOF) {
			return body, await(ctx, claim, decodedGrowth*len(body))
		}
		if err == nil && len(body) == cap(body) {
			err = await(ctx, claim, 2*len(body))
			body = slices.Grow(body, len(body))
		}
		if err != nil {
			return nil, err
		}
	}
}
