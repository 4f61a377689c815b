package notify

import (
	"fmt"

	"github.com/wakeline/wakeline/domain/notification"
)

// These keep a message readable, and within the 28 KB of Teams, which takes the least.
const (
	maxTitleBytes  = 400
	maxFactBytes   = 1000
	maxReasonBytes = 300
	maxLogBytes    = 3000
)

const linkText = "Open in Wakeline"

// page is a message as people read it, in no service's format. Its texts are short and printable, and none is markup.
type page struct {
	title string
	facts []notification.Fact
	// entries are a digest's examples, and more says how many it leaves out.
	entries []entry
	more    string
	log     string
	link    string
}

type entry struct{ title, reason, link string }

func pageOf(message notification.Message) page {
	p := page{title: titleOf(message), log: tail(printable(message.Log), maxLogBytes), link: message.Link}
	for _, fact := range message.Facts() {
		// One line each, so that a step's message cannot pass for further facts.
		if text := head(oneLine(fact.Text), maxFactBytes); text != "" {
			p.facts = append(p.facts, notification.Fact{Label: fact.Label, Text: text})
		}
	}
	if digest := message.Digest; digest != nil {
		for _, example := range digest.Examples[:min(len(digest.Examples), notification.MaxExamples)] {
			p.entries = append(p.entries, entry{titleOf(example), head(oneLine(example.Reason()), maxReasonBytes), example.Link})
		}
		if more := digest.Total() - len(p.entries); more > 0 {
			p.more = fmt.Sprintf("and %d more", more)
		}
	}
	return p
}

func titleOf(message notification.Message) string {
	return head(oneLine(message.Title()), maxTitleBytes)
}
