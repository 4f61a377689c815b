package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wakeline/wakeline/api"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

type lintResult struct {
	Manifest string      `json:"manifest"`
	Faults   spec.Faults `json:"faults"`
}

func lintCommand() *cobra.Command {
	var offline bool
	command := &cobra.Command{
		Use: "lint FILE...", Short: "Check manifests", Args: cobra.MinimumNArgs(1),
		Long: "Check manifests. The server is asked only about references to stored templates that are not among the files.",
	}
	command.Flags().BoolVar(&offline, "offline", false, "ask no server, and take such references on trust")
	return remote(command, func(ctx context.Context, s *session, paths []string) error {
		manifests, err := readManifests(s.in, paths)
		if err != nil {
			return err
		}
		var failed error
		library := libraryOf(manifests)
		for _, m := range manifests {
			result := lintResult{m.place, append(spec.Faults{}, m.check(library, spec.LintWorkflow).Refusals()...)}
			// A folder may hold other objects, but a misspelt kind must not pass for one.
			if m.value == nil && (len(manifests) == 1 || strings.Contains(strings.ToLower(string(m.kind)), "flow")) {
				result.Faults = spec.Faults{{Path: "kind", Message: fmt.Sprintf(
					"%q is not one of Workflow, CronWorkflow, WorkflowTemplate, ClusterWorkflowTemplate, WorkflowEventBinding", m.kind)}}
			} else if m.value == nil {
				fmt.Fprintf(s.err, "%s: not checked, since a %s is not Wakeline's\n", m.place, printable(string(m.kind)))
				continue
			}
			if len(result.Faults) == 0 && !offline && refersOnlyOutside(m, library) {
				if result.Faults, err = s.lintOnServer(ctx, m); err != nil {
					return fmt.Errorf("%s refers to stored templates, so a server must check it, or --offline be given: %w", m.place, err)
				}
			}
			said := m.place + " is valid"
			if len(result.Faults) > 0 {
				said, failed = strings.Join(printableLines(m.locate(result.Faults).Error()), "\n"), errReported
			}
			if err := s.showEach(result, func() { fmt.Fprintln(s.out, said) }); err != nil {
				return err
			}
		}
		return failed
	})
}

// refersOnlyOutside is false if the files hold any of what the manifest refers to: the server may not have that yet.
func refersOnlyOutside(m manifest, library spec.Library) bool {
	references := m.references()
	// A binding's template is looked up only when an event comes.
	return m.kind != events.KindBinding && len(references) > 0 && !slices.ContainsFunc(references, func(origin events.Origin) bool { return library[origin] != nil })
}

func (s *session) lintOnServer(ctx context.Context, m manifest) (spec.Faults, error) {
	_, err := s.clientFor(m).Lint(ctx, m.kind, m.value)
	if refusal, refused := errors.AsType[*api.Error](err); refused && len(refusal.Faults) > 0 {
		return refusal.Faults, nil
	}
	return spec.Faults{}, err
}
