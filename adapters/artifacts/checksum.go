package artifacts

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Checksum says what was stored. SHA256 is nil for a folder of more than MaxListed files that was saved unarchived.
type Checksum struct {
	Size   int64
	SHA256 []byte
}

// putSummed stores content, and sums it on the way.
func putSummed(ctx context.Context, to store, key string, from content) (Checksum, error) {
	if from.file != nil {
		return putSummedFile(ctx, to, key, from.file)
	}
	// A store that starts over packs again, and may not have waited for the packing that it gave up.
	var mu sync.Mutex
	var latest *Checksum
	err := to.put(ctx, key, content{pack: func(w io.Writer) error {
		own := &Checksum{}
		mu.Lock()
		latest = own
		mu.Unlock()
		hash, size := sha256.New(), byteCounter(0)
		err := from.pack(io.MultiWriter(w, hash, &size))
		*own = Checksum{Size: int64(size), SHA256: hash.Sum(nil)}
		return err
	}})
	if err != nil {
		return Checksum{}, err
	}
	mu.Lock()
	defer mu.Unlock()
	return *latest, nil
}

// putSummedFile reads the file beside its upload, whose parts go in no order.
func putSummedFile(ctx context.Context, to store, key string, file *io.SectionReader) (Checksum, error) {
	hash := sha256.New()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return to.put(ctx, key, content{file: file}) })
	group.Go(func() error {
		for rest := io.NewSectionReader(file, 0, file.Size()); ctx.Err() == nil; {
			_, err := io.CopyN(hash, rest, partSize)
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	err := group.Wait()
	return Checksum{Size: file.Size(), SHA256: hash.Sum(nil)}, err
}

type byteCounter int64

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

// folderSum stands for the files of a folder. Its checksum is that of the lines of sha256sum for them, sorted.
type folderSum struct {
	mu    sync.Mutex
	size  int64
	files int
	lines []string
}

// sha256sum escapes these in a name, and then starts the line with a backslash.
var listedName = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)

func (f *folderSum) add(name string, file Checksum) {
	escaped := listedName.Replace(name)
	line := fmt.Sprintf("%x  ./%s\n", file.SHA256, escaped)
	if escaped != name {
		line = `\` + line
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.size += file.Size
	f.files++
	if f.files <= MaxListed {
		f.lines = append(f.lines, line)
	}
}

func (f *folderSum) checksum() Checksum {
	if f.files > MaxListed {
		return Checksum{Size: f.size}
	}
	slices.Sort(f.lines)
	hash := sha256.New()
	for _, line := range f.lines {
		hash.Write([]byte(line))
	}
	return Checksum{Size: f.size, SHA256: hash.Sum(nil)}
}
