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

// decodedGrowth is what a manifest takes while it is decoded, checked and stored, for each of its bytes.
const decodedGrowth = 16

// Read reads a request's body, as the service has memory for that and for what it will decode to. It is counted
// until ctx ends. A slow sender holds at most twice what it has sent. An error of the reader's is passed on as it is.
func (b Bodies) Read(ctx context.Context, from io.Reader) ([]byte, error) {
	return b.ReadAs(ctx, from, func(body []byte) ([]byte, error) { return body, nil })
}

// ReadAs is Read for a body that is denser than the JSON which it is turned into.
func (b Bodies) ReadAs(ctx context.Context, from io.Reader, toJSON func([]byte) ([]byte, error)) ([]byte, error) {
	claim := b.pool.Claim()
	defer untilAnswered(ctx, claim.Release)
	body, err := readCounted(ctx, claim, from)
	if err != nil {
		return nil, err
	}
	document, err := toJSON(body)
	if err != nil {
		return nil, err
	}
	return document, await(ctx, claim, decodedGrowth*len(document))
}

func readCounted(ctx context.Context, claim *memory.Claim, from io.Reader) ([]byte, error) {
	const firstRead = 2 << 10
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

// Gathering counts an answer that its protocol makes a door hold whole.
type Gathering struct{ claim *memory.Claim }

// Gather starts with no bytes.
func (b Bodies) Gather() Gathering { return Gathering{b.pool.Claim()} }

// Grow never waits: its request holds other claims meanwhile, for which others may be waiting.
func (g Gathering) Grow(toBytes int) error {
	if !g.claim.Resize(toBytes) {
		return errShortOfMemory
	}
	return nil
}

// Release is called once the answer is sent, or given up.
func (g Gathering) Release() { g.claim.Release() }
