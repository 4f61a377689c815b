// Package replay works on a workflow's history without a server: it writes and reads exported histories,
// and checks them against today's rules.
package replay

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// A file is JSON Lines: a header, each event as the history route gives it, and a trailer.
const (
	// Extension ends the names of the files that are looked for in a folder.
	Extension = ".jsonl"

	formatName = "wakeline-history"
	// The lines of both versions are alike. Version 2 keeps a file from the release that reads only 1, which would
	// drop the fields that it does not know. Later readers drop none, so a new format level needs no new version.
	oldestVersion, formatVersion = 1, 2
	// maxLineBytes is above the largest event, a loop's items or a resubmission's results.
	maxLineBytes = 1 << 30
)

type header struct {
	Format    string      `json:"format"`
	Version   int         `json:"formatVersion"`
	Kind      events.Kind `json:"kind"`
	Namespace string      `json:"namespace"`
	Name      string      `json:"name"`
	UID       string      `json:"uid"`
}

// trailer shows that a file was not cut short.
type trailer struct {
	Events *int `json:"events"`
}

// Writer writes one history. Its first error comes from Close.
type Writer struct {
	buffer  *bufio.Writer
	encoder *json.Encoder
	count   int
	err     error
}

// NewWriter begins a file.
func NewWriter(to io.Writer, stream events.Stream) *Writer {
	w := &Writer{buffer: bufio.NewWriter(to)}
	w.encoder = json.NewEncoder(w.buffer)
	w.write(header{formatName, formatVersion, stream.Kind, stream.Namespace, stream.Name, stream.UID})
	return w
}

func (w *Writer) write(line any) {
	if w.err == nil {
		w.err = w.encoder.Encode(line)
	}
}

// Add writes the next event.
func (w *Writer) Add(entry projections.Entry) {
	w.count++
	w.write(entry)
}

// Close marks the history as whole. It does not close what it writes to.
func (w *Writer) Close() error {
	w.write(trailer{&w.count})
	if w.err != nil {
		return w.err
	}
	return w.buffer.Flush()
}

// Reader reads one history, an event at a time.
type Reader struct {
	Stream events.Stream
	lines  *bufio.Scanner
	count  int
}

// NewReader reads a file's header.
func NewReader(from io.Reader) (*Reader, error) {
	var head header
	first := bufio.NewReader(from)
	line, err := first.ReadSlice('\n')
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
		return nil, err
	case json.Unmarshal(line, &head) != nil || head.Format != formatName:
		return nil, errors.New("it is not a history that `wakeline export` wrote")
	case head.Version < oldestVersion || head.Version > formatVersion:
		return nil, fmt.Errorf("its formatVersion is %d, and this release reads up to %d", head.Version, formatVersion)
	case head.Kind != events.KindWorkflow:
		return nil, fmt.Errorf("it is the history of a %q, not of a Workflow", head.Kind)
	}
	r := &Reader{
		Stream: events.Stream{UID: head.UID, Kind: head.Kind, Namespace: head.Namespace, Name: head.Name},
		lines:  bufio.NewScanner(first),
	}
	r.lines.Buffer(nil, maxLineBytes)
	return r, nil
}

// Next gives io.EOF after the last event of a file that is whole.
func (r *Reader) Next() (projections.Entry, error) {
	var line struct {
		projections.Entry
		trailer
	}
	if !r.lines.Scan() {
		return line.Entry, errors.Join(r.lines.Err(), fmt.Errorf("it is cut short after event %d", r.count))
	}
	switch err := json.Unmarshal(r.lines.Bytes(), &line); {
	case err != nil:
		return line.Entry, fmt.Errorf("line %d: %w", r.count+2, err)
	case line.Events == nil && line.Version != r.count+1:
		return line.Entry, fmt.Errorf("line %d: expected event %d, and found %d", r.count+2, r.count+1, line.Version)
	case line.Events == nil:
		r.count++
		return line.Entry, nil
	case r.count == 0:
		return line.Entry, errors.New("it has no events")
	case *line.Events != r.count:
		return line.Entry, fmt.Errorf("it has %d events, and its last line says %d", r.count, *line.Events)
	case r.lines.Scan():
		return line.Entry, fmt.Errorf("line %d: something follows the history; a file holds one", r.count+3)
	}
	return line.Entry, io.EOF
}

// Each hands the remaining events to use, for as long as that returns true.
func (r *Reader) Each(use func(projections.Entry) bool) error {
	for {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || !use(entry) {
			return err
		}
	}
}

// Fold gives the workflow as it stood at a moment.
func (r *Reader) Fold(at projections.Moment) (*projections.Run, error) {
	state := projections.NewRun(r.Stream)
	err := r.Each(func(entry projections.Entry) bool {
		included := at.Includes(entry.Version, entry.Time)
		if included {
			state.Apply(entry.Record())
		}
		return included
	})
	if err != nil {
		return nil, err
	}
	return state, at.Check(state.Version)
}

// ReadFile lets read use a file, and names that in any error.
func ReadFile[T any](path string, read func(*Reader) (T, error)) (result T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return result, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	reader, err := NewReader(file)
	if err == nil {
		result, err = read(reader)
	}
	if err != nil {
		return result, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}

// FileName is another for each run, and stays inside a folder whatever the header says.
func (r *Reader) FileName() string {
	const longestName = 120
	name := r.Stream.Name[:min(len(r.Stream.Name), longestName)]
	return url.PathEscape(r.Stream.Namespace+"_"+name+"_"+r.Stream.UID) + Extension
}
