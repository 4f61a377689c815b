package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/replay"
)

func exportCommand() *cobra.Command {
	var folder, selector string
	var since, until pastTime
	var everywhere bool
	command := &cobra.Command{
		Use: "export [RUN...]", Short: "Write workflows' histories to files, for replay and diff",
		Long: "A RUN is NAME, NAMESPACE/NAME or a UID. One run's history goes to standard output.\n" +
			"With --to each goes to a file of its own, and without a RUN those are all that the flags select, removed ones too.",
		Example: "  wakeline export nightly-1893456000 > run.jsonl\n  wakeline export --all-namespaces --since 7d --to last-week",
	}
	flags := command.Flags()
	flags.StringVar(&folder, "to", "", "the folder to write to")
	flags.StringVarP(&selector, "selector", "l", "", "export the runs that have these labels, as in kubectl")
	flags.Var(&since, "since",
		"export the runs that were submitted after this time: RFC 3339, or how long ago, as in 12h or 7d")
	flags.Var(&until, "until", "export the runs that were submitted before this time")
	flags.BoolVarP(&everywhere, "all-namespaces", "A", false, "select in every namespace")
	return remote(command, func(ctx context.Context, s *session, names []string) (err error) {
		runs := make([]wire.RunRef, len(names))
		switch {
		case len(names) > 0 && (everywhere || selector != "" || !since.at.IsZero() || !until.at.IsZero()):
			return errors.New("name the runs or select them, not both")
		case len(names) != 1 && folder == "":
			return errors.New("name one run, or give the folder for several with --to")
		case len(names) == 0:
			if everywhere {
				s.Namespace = ""
			}
			runs, err = s.Runs(ctx, url.Values{"labelSelector": {selector}, "createdAfter": {since.String()},
				"createdBefore": {until.String()}})
		}
		for i := 0; err == nil && i < len(names); i++ {
			runs[i], err = s.runNamed(ctx, names[i])
		}
		if err != nil {
			return err
		} else if folder == "" {
			return s.exportTo(ctx, runs[0], s.out)
		}
		return s.exportAll(ctx, runs, folder)
	})
}

// runNamed reads NAME, NAMESPACE/NAME or a UID. A workflow may be named like a UID, and then comes second.
func (s *session) runNamed(ctx context.Context, text string) (wire.RunRef, error) {
	within := s.Client
	if namespace, name, has := strings.Cut(text, "/"); has {
		within.Namespace, text = namespace, name
	}
	if within.Namespace == "" || text == "" {
		return wire.RunRef{}, errors.New("a run is NAME, NAMESPACE/NAME or a UID")
	}
	if uuid.Validate(text) == nil {
		if runs, err := within.Runs(ctx, url.Values{"uid": {text}}); err != nil {
			return wire.RunRef{}, err
		} else if len(runs) > 0 {
			return runs[0], nil
		}
	}
	return wire.RunRef{Namespace: within.Namespace, Name: text}, nil
}

func (s *session) exportTo(ctx context.Context, run wire.RunRef, to io.Writer) error {
	history, err := s.Export(ctx, run, time.Time{})
	if err != nil {
		return err
	}
	defer history.Close() //nolint:errcheck // It is only read.
	if _, err := io.Copy(to, history); err != nil {
		return fmt.Errorf("the history of %s is incomplete: %w", run.Name, err)
	}
	return nil
}

// exportAll passes over a selected run that has been purged meanwhile.
func (s *session) exportAll(ctx context.Context, runs []wire.RunRef, folder string) error {
	if len(runs) == 0 {
		return errors.New("no run is selected")
	} else if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	for i, run := range runs {
		path, err := s.exportFile(ctx, run, folder)
		switch {
		case run.UID != "" && client.HasCode(err, wire.CodeNotFound):
			fmt.Fprintf(s.err, "%s is gone\n", printable(run.Name))
		case err != nil:
			return err
		default:
			fmt.Fprintf(s.out, "[%d/%d] %s\n", i+1, len(runs), printable(path))
		}
	}
	return nil
}

// exportFile gives a file its name only once it is whole. Only its owner may read it, since parameters are in it.
func (s *session) exportFile(ctx context.Context, run wire.RunRef, folder string) (string, error) {
	partial, err := os.CreateTemp(folder, ".export-*")
	if err != nil {
		return "", err
	}
	defer os.Remove(partial.Name()) //nolint:errcheck // It is gone if all went well.
	exportErr := s.exportTo(ctx, run, partial)
	closeErr := partial.Close()
	if err := cmp.Or(exportErr, closeErr); err != nil {
		return "", err
	}
	name, err := replay.ReadFile(partial.Name(), func(file *replay.Reader) (string, error) { return file.FileName(), nil })
	if err != nil {
		return "", err
	}
	path := filepath.Join(folder, name)
	return path, os.Rename(partial.Name(), path)
}
