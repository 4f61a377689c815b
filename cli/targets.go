package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// namesShown is how many of many objects are named.
const namesShown = 10

// selectable has, for each verb, the labels of the workflows that it can act on.
var selectable = map[string]string{
	"retry":     spec.LabelPhase + " in (Failed,Error)",
	"stop":      spec.LabelCompleted + "=false",
	"terminate": spec.LabelCompleted + "=false",
	"suspend":   spec.LabelCompleted + "=false",
}

// targets says what a command acts on: the objects that are named, or those that a selector finds.
type targets struct {
	kind     events.Kind
	verb     string
	selector string
	all, yes bool
}

// addTargets lets a command whose arguments are names take --selector or --all in their place.
func addTargets(command *cobra.Command, kind events.Kind) *targets {
	t, flags := &targets{kind: kind, verb: command.Name()}, command.Flags()
	flags.StringVarP(&t.selector, "selector", "l", "", "act on all that have these labels, in place of names")
	flags.BoolVar(&t.all, "all", false, "act on all in the namespace, in place of names")
	flags.BoolVarP(&t.yes, "yes", "y", false, "with --selector or --all, do not ask first")
	// A variable that was set for `list` must not choose what is deleted.
	ignoreEnvironment(flags, "selector", "all", "yes")
	command.Args = func(_ *cobra.Command, names []string) error {
		if (len(names) > 0) == (t.selector != "" || t.all) || (t.selector != "" && t.all) {
			return errors.New("give either names, or --selector, or --all")
		}
		return nil
	}
	return t
}

// resolve gives the names to act on. Those that it has looked up, it gives only once the user has agreed.
func (t *targets) resolve(ctx context.Context, s *session, named []string) (names []string, _ error) {
	if len(named) > 0 {
		return named, nil
	}
	selector := t.selector
	if t.kind == events.KindWorkflow {
		selector = strings.Trim(selector+","+selectable[t.verb], ",")
	}
	list, err := s.List(ctx, t.kind, url.Values{"listOptions.labelSelector": {selector}, "fields": {"items.metadata.name"}})
	if err != nil {
		return nil, err
	}
	for _, object := range list.Items {
		names = append(names, object.Metadata.Name)
	}
	if len(names) == 0 {
		fmt.Fprintf(s.err, "There is no %s to %s.\n", t.kind, t.verb)
		return nil, nil
	}
	if t.yes {
		return names, nil
	}
	return names, s.confirm(ctx, t.describe(names, s.Namespace))
}

func (t *targets) describe(names []string, namespace string) string {
	what := fmt.Sprintf("%s %d %s", t.verb, len(names), t.kind)
	if len(names) > 1 {
		what += "s"
	}
	if t.kind != events.KindClusterTemplate {
		what += " in " + namespace
	}
	return what + ": " + firstNames(names)
}

func firstNames(names []string) string {
	text := strings.Join(names[:min(len(names), namesShown)], ", ")
	if len(names) > namesShown {
		text += fmt.Sprintf(" and %d more", len(names)-namesShown)
	}
	return text
}

func (s *session) hasKeyboard() bool {
	file, isFile := s.in.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// confirm gives an error unless somebody at a terminal agrees to what is about to be done.
func (s *session) confirm(ctx context.Context, what string) error {
	if !s.hasKeyboard() {
		return fmt.Errorf("this would %s; add --yes to do so", what)
	}
	fmt.Fprintf(s.err, "This will %s.\nGo on? [y/N] ", what)
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(s.in).ReadString('\n') // The end of the input is no yes.
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answered:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was done")
		}
		return nil
	}
}
