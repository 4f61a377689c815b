package controller

import (
	"context"
	"regexp"
	"strings"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

// Caller is what is known of a request's actor beside the name.
type Caller struct {
	Email, PreferredUsername string
	// Trace is where the workflows that it submits belong.
	Trace events.Trace
	// MayRead is set where a run is made from a stored object. It gives an error unless the caller may get
	// that, or with no name any of its kind.
	MayRead func(kind events.Kind, namespace, name string) error
}

type callerKey struct{}

// WithCaller marks all that is done with the context as the caller's.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

func callerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// checkCopy keeps the right to submit from showing a cron, and asks of an event's sender what Argo does.
// It goes by the labels that mark such a run, which a submitter can change and cannot remove.
func (c Caller) checkCopy(manifest *spec.Workflow) error {
	sources := map[string]events.Origin{spec.LabelCron: {Kind: events.KindCron}}
	if ref := manifest.Spec.WorkflowTemplateRef; ref != nil {
		sources[spec.LabelBinding] = ref.Origin()
	}
	for label, source := range sources {
		if _, marked := manifest.Metadata.Labels[label]; marked && c.MayRead != nil {
			if err := c.MayRead(source.Kind, manifest.Metadata.Namespace, source.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

const (
	labelCreatorEmail    = spec.LabelCreator + "-email"
	labelCreatorUsername = spec.LabelCreator + "-preferred-username"
)

func (c Caller) label(labels map[string]string) {
	email := strings.Replace(c.Email, "@", ".at.", 1)
	for key, text := range map[string]string{labelCreatorEmail: email, labelCreatorUsername: c.PreferredUsername} {
		if text != "" {
			labels[key] = labelValue(text)
		}
	}
}

// creatorLabel is Argo's: the actor's subject, without the kind of credential that stands before it.
func creatorLabel(actor string) string { return labelValue(actor[strings.Index(actor, ":")+1:]) }

var notForLabels = regexp.MustCompile(`[^-A-Za-z0-9_.]`)

func labelValue(text string) string {
	label := notForLabels.ReplaceAllString(text, "-")
	return strings.Trim(label[max(0, len(label)-spec.MaxName):], "-_.")
}
