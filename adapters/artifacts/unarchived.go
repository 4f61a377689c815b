package artifacts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"sync/atomic"
)

// A store holds only files, so an object of one of these names stands for what is none. Stores differ in what they
// make of a key that ends in a slash.
const (
	// emptyMarker is all that an empty folder holds.
	emptyMarker = ".wakeline-empty"
	// linkMarker goes before a link's name. The object holds its target.
	linkMarker = ".wakeline-link."
)

func isMarker(key string) bool {
	return path.Base(key) == emptyMarker || strings.HasPrefix(path.Base(key), linkMarker)
}

// saveUnarchived stores an object for each file, link and empty folder.
func saveUnarchived(ctx context.Context, to store, prefix string, from *source) (Checksum, error) {
	var folder folderSum
	err := inParallel(ctx, leavesOf(from), func(ctx context.Context, entry sourceEntry) error {
		switch {
		case entry.IsDir():
			return to.put(ctx, prefix+path.Join(entry.relative, emptyMarker), textContent(""))
		case entry.link != "":
			parent, name := path.Split(entry.relative)
			return to.put(ctx, prefix+parent+linkMarker+name, textContent(entry.link))
		}
		return entry.read(func(file *io.SectionReader) error {
			checksum, err := putSummed(ctx, to, prefix+entry.relative, content{file: file})
			folder.add(entry.relative, checksum)
			return err
		})
	})
	return folder.checksum(), err
}

func textContent(text string) content {
	return content{file: io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))}
}

// leavesOf leaves out each folder that has something to save in it.
func leavesOf(from *source) sequence[sourceEntry] {
	return func(_ context.Context, visit func(sourceEntry) error) error {
		var previous *sourceEntry
		err := from.walk(func(entry sourceEntry) error {
			before := previous
			previous = &entry
			if before == nil || before.relative == path.Dir(entry.relative) {
				return nil
			}
			return visit(*before)
		})
		if err != nil {
			return err
		}
		return visit(*previous)
	}
}

// unarchivedLoad is the arrival of all the objects under a prefix.
type unarchivedLoad struct {
	from   keyedStore
	prefix string
	into   tree
	found  atomic.Bool

	mu sync.Mutex
	// links has targets by name. They are made last, so that nothing is written through one.
	links map[string]string
}

func loadUnarchived(ctx context.Context, from keyedStore, prefix string, stage *stage) error {
	into, err := stage.folder()
	if err != nil {
		return err
	}
	defer discard(into)
	load := &unarchivedLoad{from: from, prefix: prefix, into: into, links: map[string]string{}}
	if err := inParallel(ctx, under(from, prefix), load.receive); err != nil {
		return err
	}
	if !load.found.Load() {
		return ErrNotFound
	}
	for name, target := range load.links {
		// Saves to one prefix add up. Where one left a link and another a file or a folder, the link gives way.
		if err := into.Symlink(target, name); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

func (l *unarchivedLoad) receive(ctx context.Context, key string) error {
	l.found.Store(true)
	name, err := entryName(strings.TrimPrefix(key, l.prefix))
	if err != nil {
		return err
	}
	switch {
	case strings.HasSuffix(key, "/"):
		return l.into.MkdirAll(name, folderMode)
	case path.Base(name) == emptyMarker:
		return l.into.MkdirAll(path.Dir(name), folderMode)
	}
	err = read(ctx, l.from, key, func(body io.Reader) error {
		if link, isLink := strings.CutPrefix(path.Base(name), linkMarker); isLink {
			return l.receiveLink(path.Dir(name), link, body)
		}
		return l.into.write(name, fileMode, body)
	})
	if errors.Is(err, ErrNotFound) {
		// Not ErrNotFound: an optional artifact that is partly there is not missing.
		return fmt.Errorf("%q was deleted while its folder was read", key)
	}
	return err
}

func (l *unarchivedLoad) receiveLink(folder, name string, body io.Reader) error {
	target, err := io.ReadAll(io.LimitReader(body, longestLink))
	if err != nil {
		return err
	}
	l.mu.Lock()
	l.links[path.Join(folder, name)] = string(target)
	l.mu.Unlock()
	return l.into.MkdirAll(folder, folderMode)
}
