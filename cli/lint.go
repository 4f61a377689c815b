package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/api/wire"
	"github.com/wakeline/wakeline/client/manifestfile"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/fromargo"
)

type lintResult struct {
	Manifest string      `json:"manifest"`
	Faults   spec.Faults `json:"faults"`
	Warnings spec.Faults `json:"warnings,omitempty"`
}

func lintCommand() *cobra.Command {
	var offline bool
	command := &cobra.Command{
		Use: "lint FILE...", Short: "Check manifests", Args: cobra.MinimumNArgs(1),
		Long: "Check manifests. Warnings do not change the exit code. The server is asked only about references to stored " +
			"templates that are not among the files, and whether its workflowDefaults bring what a workflow lacks.",
	}
	command.Flags().BoolVar(&offline, "offline", false, "ask no server, and take such references on trust")
	return remote(command, func(ctx context.Context, s *session, paths []string) error {
		manifests, err := manifestfile.Read(s.in, paths)
		if err != nil {
			return err
		}
		var failed error
		found := s.inventoryOf(manifests)
		objects := found.Objects
		for _, m := range manifests {
			var faults spec.Faults
			switch {
			case m.Header != nil:
				faults, err = s.lint(ctx, found, objects[0], offline)
				objects = objects[1:]
			case m.Value != nil:
				faults = m.DecodeFaults
			// A folder may hold other objects, but a misspelt kind must not pass for one.
			case len(manifests) == 1 || strings.Contains(strings.ToLower(string(m.Kind)), "flow"):
				faults = spec.Faults{{Path: "kind", Message: fmt.Sprintf(
					"%q is not one of Workflow, CronWorkflow, WorkflowTemplate, ClusterWorkflowTemplate, WorkflowEventBinding, Notifier",
					m.Kind)}}
			default:
				fmt.Fprintf(s.err, "%s: not checked, since a %s is not Wakeline's\n", m.Place, printable(string(m.Kind)))
				continue
			}
			if err != nil {
				return err
			}
			if faults.Err() != nil {
				failed = errReported
			}
			if err := s.showLinted(m, faults); err != nil {
				return err
			}
		}
		return failed
	})
}

func (s *session) showLinted(m manifestfile.Manifest, faults spec.Faults) error {
	result := lintResult{m.Place, append(spec.Faults{}, faults.Refusals()...), faults.Warnings()}
	return s.showEach(result, func() {
		lines := []string{m.Place + " is valid"}
		if err := faults.Err(); err != nil {
			lines = printableLines(m.Locate(err).Error())
		}
		for _, warning := range result.Warnings {
			lines = append(lines, "  Warning: "+printable(warning.String()))
		}
		fmt.Fprintln(s.out, strings.Join(lines, "\n"))
	})
}

// lint finds what `migrate check` does, and then asks the server what only that can know.
func (s *session) lint(
	ctx context.Context, found *fromargo.Inventory, o *fromargo.Object, offline bool,
) (spec.Faults, error) {
	faults := found.OwnFaults(o).Warnings()
	for _, refusal := range found.RefusalsOf(o) {
		if refusal.In != "" {
			refusal.Path = "in " + refusal.In + ", " + refusal.Path
		}
		faults = append(faults, spec.Fault{Path: refusal.Path, Message: refusal.Message})
	}
	// The server may not have the templates among the files yet. It looks a binding's up only when an event comes.
	needs, missing := found.Needs(o)
	isValid := faults.Err() == nil
	switch {
	case offline || len(needs) > 0 || o.Kind == events.KindBinding:
	case isValid && len(missing) > 0:
		served, err := s.lintOnServer(ctx, o, faults)
		if err != nil {
			return nil, fmt.Errorf("%s refers to stored templates, so a server must check it, or --offline be given: %w", o.Place, err)
		}
		return served, nil
	case !isValid && s.mayHaveDefaults(o):
		if served, err := s.lintOnServer(ctx, o, faults.Warnings()); err == nil {
			return served, nil
		}
	}
	return faults, nil
}

// lintOnServer adds the server's faults to the warnings that are known, of which its headers have room for only some.
func (s *session) lintOnServer(ctx context.Context, o *fromargo.Object, known spec.Faults) (spec.Faults, error) {
	faults, server := slices.Clone(known), s.clientFor(o.Manifest)
	server.Warn = func(text string) {
		path, message, hasPath := strings.Cut(text, ": ")
		if !hasPath {
			path, message = "", text
		}
		if !slices.ContainsFunc(known, func(warning spec.Fault) bool { return warning.Path == path }) {
			faults = append(faults, spec.Fault{Path: path, Message: message, Warning: true})
		}
	}
	_, err := server.Lint(ctx, o.Kind, o.Value)
	if refusal, refused := errors.AsType[*wire.Error](err); refused && len(refusal.Faults) > 0 {
		return append(faults, refusal.Faults...), nil
	}
	return faults, err
}
