package notify

import "strings"

// slackMessage is the body for an incoming webhook. Its one block is rich text, whose elements Slack shows as they
// are: unlike mrkdwn, they have no syntax for a mention or a link.
type slackMessage struct {
	// Text is what a phone's notification shows.
	Text        string         `json:"text"`
	Markdown    bool           `json:"mrkdwn"`
	UnfurlLinks bool           `json:"unfurl_links"`
	UnfurlMedia bool           `json:"unfurl_media"`
	Blocks      []slackElement `json:"blocks"`
}

type slackElement struct {
	Type     string         `json:"type"`
	Elements []slackElement `json:"elements,omitempty"`
	Text     string         `json:"text,omitempty"`
	URL      string         `json:"url,omitempty"`
	Style    slackStyle     `json:"style,omitzero"`
}

type slackStyle struct {
	Bold bool `json:"bold"`
}

var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func slackMessageOf(p page) slackMessage {
	lines := []slackElement{slackBold(p.title)}
	for _, fact := range p.facts {
		lines = append(lines, slackBold("\n"+fact.Label+": "), slackText(fact.Text))
	}
	for _, entry := range p.entries {
		lines = append(lines, slackText("\n• "), slackLink(entry.title, entry.link))
		if entry.reason != "" {
			lines = append(lines, slackText(": "+entry.reason))
		}
	}
	if p.more != "" {
		lines = append(lines, slackText("\n"+p.more))
	}
	if p.link != "" {
		lines = append(lines, slackText("\n"), slackLink(linkText, p.link))
	}
	parts := []slackElement{{Type: "rich_text_section", Elements: lines}}
	if p.log != "" {
		parts = append(parts, slackElement{Type: "rich_text_preformatted", Elements: []slackElement{slackText(p.log)}})
	}
	return slackMessage{Text: slackEscapes.Replace(p.title), Blocks: []slackElement{{Type: "rich_text", Elements: parts}}}
}

func slackText(text string) slackElement { return slackElement{Type: "text", Text: text} }

func slackBold(text string) slackElement {
	return slackElement{Type: "text", Text: text, Style: slackStyle{Bold: true}}
}

func slackLink(text, url string) slackElement {
	if url == "" {
		return slackText(text)
	}
	return slackElement{Type: "link", Text: text, URL: url}
}
