package cli

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/replay"
)

// checkedFile is a line of `replay --check -o json`.
type checkedFile struct {
	File string `json:"file"`
	*replay.Verdict
	// Error says why the file could not be checked.
	Error string `json:"error,omitempty"`
}

// checkFiles goes on after a file that differs or cannot be read.
func (s *session) checkFiles(ctx context.Context, paths []string) error {
	files, err := historiesIn(paths)
	if err != nil {
		return err
	}
	var same, differing, unread, events, folded int
	for _, path := range files {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		verdict, err := replay.ReadFile(path, (*replay.Reader).Check)
		checked := checkedFile{File: path, Verdict: &verdict}
		events, folded = events+verdict.Events, folded+verdict.Folded
		switch {
		case err != nil:
			checked.Verdict, checked.Error = nil, err.Error()
			unread++
		case verdict.Difference != nil:
			differing++
		default:
			same++
		}
		if err := s.showEach(checked, func() { printChecked(s.out, checked) }); err != nil {
			return err
		}
	}
	if s.format == "" {
		fmt.Fprintf(s.out, "Runs: %d the same, %d different, %d unreadable. Events: %d.\n", same, differing, unread, events)
		if folded > 0 {
			fmt.Fprintf(s.out, "Only folded, and not decided again: %d events that an earlier release wrote.\n", folded)
		}
	}
	if same < len(files) {
		return errReported
	}
	return nil
}

// historiesIn refuses a folder that has none, so that checking nothing does not pass.
func historiesIn(paths []string) (files []string, err error) {
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		before := len(files)
		err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && strings.HasSuffix(name, replay.Extension) {
				files = append(files, filepath.Join(path, name))
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		} else if len(files) == before {
			return nil, fmt.Errorf("%s has no file that ends in %s", path, replay.Extension)
		}
	}
	return files, nil
}

func printChecked(out io.Writer, checked checkedFile) {
	if checked.Error != "" {
		fmt.Fprintf(out, "⚠ %s\n", printable(checked.Error))
		return
	}
	found := checked.Difference
	if found == nil {
		fmt.Fprintf(out, "✔ %s\n", printable(checked.File))
		if checked.Folded > 0 {
			fmt.Fprintf(out, "  %d of its %d events have no recorded inputs: those were only folded, to the same result\n",
				checked.Folded, checked.Events)
		}
		return
	}
	fmt.Fprintf(out, "✖ %s\n  %s differs at event %d of %d, at %s\n", printable(checked.File),
		printable(checked.Namespace+"/"+checked.Name), found.Version, checked.Events, eventTime(found.Time))
	described := func(entry *projections.Entry, none string) string {
		if entry == nil {
			return none
		}
		return entry.Type + " " + gist(entry.Data)
	}
	fmt.Fprintf(out, "    recorded: %s\n", described(found.Recorded, "nothing more at that time"))
	if found.Problem != "" {
		fmt.Fprintf(out, "    today:    %s\n", printable(found.Problem))
	} else {
		fmt.Fprintf(out, "    today:    %s\n", described(found.Decided, "nothing"))
	}
	const mostChanges = 10
	printChanges(out, "      ", found.Changes[:min(len(found.Changes), mostChanges)])
	if more := len(found.Changes) - mostChanges; more > 0 {
		fmt.Fprintf(out, "      and %d more\n", more)
	}
}
