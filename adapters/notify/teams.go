package notify

import "strings"

// teamsMessage is the body for a channel's workflow webhook: one Adaptive Card. All its text is in TextRuns, since a
// TextBlock and a FactSet read Markdown.
type teamsMessage struct {
	Type        string            `json:"type"`
	Attachments []teamsAttachment `json:"attachments"`
}

type teamsAttachment struct {
	ContentType string `json:"contentType"`
	Content     card   `json:"content"`
}

type card struct {
	Schema  string          `json:"$schema"`
	Type    string          `json:"type"`
	Version string          `json:"version"`
	Body    []richTextBlock `json:"body"`
	Actions []openURL       `json:"actions,omitempty"`
}

type richTextBlock struct {
	Type    string    `json:"type"`
	Spacing string    `json:"spacing"`
	Inlines []textRun `json:"inlines"`
}

type textRun struct {
	Type         string  `json:"type"`
	Text         string  `json:"text"`
	Size         string  `json:"size,omitempty"`
	Weight       string  `json:"weight,omitempty"`
	FontType     string  `json:"fontType,omitempty"`
	SelectAction openURL `json:"selectAction,omitzero"`
}

type openURL struct {
	Type  string `json:"type"`
	Title string `json:"title"`
	URL   string `json:"url"`
}

func teamsMessageOf(p page) teamsMessage {
	c := card{Schema: "http://adaptivecards.io/schemas/adaptive-card.json", Type: "AdaptiveCard", Version: "1.2"}
	c.addLine(textRun{Text: p.title, Size: "medium", Weight: "bolder"})
	for _, fact := range p.facts {
		c.addLine(textRun{Text: fact.Label + ": ", Weight: "bolder"}, textRun{Text: fact.Text})
	}
	for _, entry := range p.entries {
		runs := []textRun{{Text: entry.title, SelectAction: actionToOpen(entry.link)}}
		if entry.reason != "" {
			runs = append(runs, textRun{Text: ": " + entry.reason})
		}
		c.addLine(runs...)
	}
	if p.more != "" {
		c.addLine(textRun{Text: p.more})
	}
	// A run does not keep its line breaks.
	const maxLogLines = 20
	lines := strings.FieldsFunc(p.log, func(r rune) bool { return r == '\n' })
	for _, line := range lines[max(0, len(lines)-maxLogLines):] {
		c.addLine(textRun{Text: line, Size: "small", FontType: "monospace"})
	}
	if p.link != "" {
		c.Actions = []openURL{actionToOpen(p.link)}
	}
	return teamsMessage{Type: "message", Attachments: []teamsAttachment{{"application/vnd.microsoft.card.adaptive", c}}}
}

// cardFunctions are all that a run evaluates. A space of no width keeps them as they were written.
var cardFunctions = strings.NewReplacer("{{DATE(", "{\u200b{DATE(", "{{TIME(", "{\u200b{TIME(")

func (c *card) addLine(runs ...textRun) {
	for i := range runs {
		runs[i].Type, runs[i].Text = "TextRun", cardFunctions.Replace(runs[i].Text)
	}
	c.Body = append(c.Body, richTextBlock{Type: "RichTextBlock", Spacing: "small", Inlines: runs})
}

func actionToOpen(link string) openURL {
	if link == "" {
		return openURL{}
	}
	return openURL{Type: "Action.OpenUrl", Title: linkText, URL: link}
}
