package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/wakeline/wakeline/adapters/postgres"
)

// A digest is text: a heading, a line of UID, version and hash for each stream, and an end that counts them. One
// hash over all would be shorter, but could not be checked after a purge, nor name the stream that differs.
const (
	digestHeading = "wakeline digest 1"
	digestEnd     = "end %d"
	digestBatch   = 2_000
)

var digestLine = regexp.MustCompile(`^([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}) ([1-9][0-9]{0,8}) ([0-9a-f]{64})$`)

type digestWriter struct {
	file     *os.File
	lines    *bufio.Writer
	streams  int
	finished bool
}

// createDigest replaces no file: the one that is there may be the only evidence.
func createDigest(path string, store *postgres.Store) (*digestWriter, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, fmt.Errorf("--write-digest: %w", err)
	}
	w := &digestWriter{file: file, lines: bufio.NewWriter(file)}
	fmt.Fprintln(w.lines, digestHeading, store.Installation, store.Now().Format(time.RFC3339))
	return w, nil
}

func (w *digestWriter) add(link postgres.Link) error {
	w.streams++
	_, err := fmt.Fprintln(w.lines, link.UID, link.Version, link.Hash)
	return err
}

func (w *digestWriter) finish() error {
	fmt.Fprintf(w.lines, digestEnd+"\n", w.streams)
	err := errors.Join(w.lines.Flush(), w.file.Sync(), w.file.Close())
	w.finished = err == nil
	return err
}

func (w *digestWriter) discard() {
	if !w.finished {
		_, _ = w.file.Close(), os.Remove(w.file.Name()) // What may be left has no end, and is refused.
	}
}

func checkDigest(ctx context.Context, store *postgres.Store, path string,
	found func(postgres.Finding)) (listed int, removed postgres.Removed, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, removed, err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	lines := bufio.NewScanner(file)
	if !lines.Scan() || !strings.HasPrefix(lines.Text(), digestHeading+" ") {
		return 0, removed, fmt.Errorf("%s is not a digest", path)
	} else if !strings.HasPrefix(lines.Text(), digestHeading+" "+store.Installation) {
		return 0, removed, fmt.Errorf("%s is of another installation than this database's, %s", path, store.Installation)
	}
	var links []postgres.Link
	for ended := false; !ended; {
		if !lines.Scan() {
			return 0, removed, cmp.Or(lines.Err(), fmt.Errorf("%s has been cut off", path))
		}
		if fields := digestLine.FindStringSubmatch(lines.Text()); fields != nil {
			version, _ := strconv.Atoi(fields[2]) // It has at most nine digits.
			links, listed = append(links, postgres.Link{UID: fields[1], Version: version, Hash: fields[3]}), listed+1
		} else {
			isEnd := lines.Text() == fmt.Sprintf(digestEnd, listed)
			hasMore := lines.Scan()
			if !isEnd || hasMore {
				return 0, removed, fmt.Errorf("%s is damaged at line %d", path, listed+2)
			}
			ended = true
		}
		if ended || len(links) == digestBatch {
			gone, err := store.Integrity.CheckLinks(ctx, links, found)
			if err != nil {
				return 0, removed, err
			}
			links = nil
			removed.Purged, removed.Trimmed = removed.Purged+gone.Purged, removed.Trimmed+gone.Trimmed
		}
	}
	return listed, removed, nil
}
