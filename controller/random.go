package controller

import (
	"encoding/hex"
	"io"

	"github.com/google/uuid"
)

// random draws UIDs, names and seeds. Its source is crypto/rand, which does not fail, or the simulation's seed.
type random struct{ source io.Reader }

func (r random) bytes(count int) []byte {
	drawn := make([]byte, count)
	if _, err := io.ReadFull(r.source, drawn); err != nil {
		panic(err)
	}
	return drawn
}

func (r random) uid() string { return uuid.Must(uuid.NewRandomFromReader(r.source)).String() }

func (r random) seed() string { return hex.EncodeToString(r.bytes(16)) }

// suffix uses Kubernetes' alphabet, which has no vowels and so spells no words.
func (r random) suffix() string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	suffix := r.bytes(5)
	for i, drawn := range suffix {
		suffix[i] = alphabet[int(drawn)%len(alphabet)]
	}
	return string(suffix)
}
