package notifier

import (
	"net/url"
	"slices"
	"strings"

	"github.com/wakeline/wakeline/domain/notification"
	"github.com/wakeline/wakeline/events"
)

// Linked gives a message, and a digest's examples, their pages in the dashboard at that address, if there is one.
func Linked(message notification.Message, dashboard string) notification.Message {
	if dashboard == "" {
		return message
	}
	message.Link = strings.TrimSuffix(dashboard, "/") + pageOf(message.Subject)
	if message.Digest != nil {
		digest := *message.Digest
		digest.Examples = slices.Clone(digest.Examples)
		for i, example := range digest.Examples {
			digest.Examples[i] = Linked(example, dashboard)
		}
		message.Digest = &digest
	}
	return message
}

// pageOf is the overview for what has no page of its own.
func pageOf(subject notification.Subject) string {
	named := url.PathEscape(subject.Namespace) + "/" + url.PathEscape(subject.Name)
	switch {
	case subject.Kind == events.KindWorkflow:
		return "/workflows/" + named + "?uid=" + subject.UID
	case subject.Kind == events.KindCron:
		return "/cron-workflows/" + named
	case subject.Kind == events.KindNotifier:
		return "/notifiers/" + named
	case subject.Namespace != "":
		return "/?namespace=" + url.QueryEscape(subject.Namespace)
	}
	return "/"
}
