package notification

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"mime"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

const (
	maxTemplateBytes = 64 << 10
	maxBodyBytes     = 1 << 20
)

// jsonString finds the strings of valid JSON, which has no quote outside of them.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// BodyType is the content type of a template's body.
func (w Webhook) BodyType() string { return cmp.Or(w.ContentType, "application/json") }

func (w Webhook) mediaType() string {
	name, _, err := mime.ParseMediaType(w.BodyType())
	if err != nil || checkOneLine(w.BodyType()) != nil {
		return ""
	}
	return name
}

func (w Webhook) isJSON() bool {
	return w.mediaType() == "application/json" || strings.HasSuffix(w.mediaType(), "+json")
}

// mapTexts changes the template's texts. In JSON these are its strings, each by itself, so no value can leave its own.
func (w Webhook) mapTexts(change func(string) string) string {
	if !w.isJSON() {
		return change(w.Template)
	}
	return jsonString.ReplaceAllStringFunc(w.Template, func(literal string) string {
		var text string
		if json.Unmarshal([]byte(literal), &text) != nil || !expression.HasTags(text) {
			return literal
		}
		encoded, _ := json.Marshal(change(text)) // Any string can be encoded.
		return string(encoded)
	})
}

// Body is the template with a message's values in place of its tags.
func (w Webhook) Body(message Message) ([]byte, error) {
	scope := expression.Scope{Sources: []expression.Source{message.variables}, Now: message.Time, Seed: message.ID}
	var failure error
	body := w.mapTexts(func(text string) string {
		rendered, err := scope.Render(text, expression.Strict)
		if failure == nil {
			failure = err
		}
		return rendered
	})
	if failure != nil {
		return nil, fmt.Errorf("webhook.template: %w", failure)
	}
	if len(body) > maxBodyBytes {
		return nil, fmt.Errorf("webhook.template: the body is over %d MiB", maxBodyBytes>>20)
	}
	return []byte(body), nil
}

// texts are a template's variables, less the labels. One that does not apply is empty.
func (m Message) texts() map[string]string {
	var step Step
	if m.Step != nil {
		step = *m.Step
	}
	return map[string]string{
		"id": m.ID, "occasion": string(m.Occasion), "time": m.Time.UTC().Format(time.RFC3339), "notifier": m.Notifier,
		"title": m.Title(), "reason": m.Reason(), "kind": string(m.Kind), "namespace": m.Namespace, "name": m.Name,
		"uid": m.UID, "phase": m.Phase, "cron": m.Cron, "template": m.Template, "cause": string(m.Cause),
		"message": m.Text, "link": m.Link, "log": m.Log, "incident": m.Incident,
		"step.name": step.Name, "step.cause": string(step.Cause), "step.message": step.Message,
	}
}

func (m Message) variables(asked string) expression.Variables {
	variables := expression.Variables{}
	for name, text := range m.texts() {
		variables[name] = expression.Constant(text)
	}
	if key, isLabel := strings.CutPrefix(asked, "labels."); isLabel {
		variables[asked] = expression.Constant(m.Labels[key])
	} else {
		variables["labels"] = expression.Constant(maps.Clone(m.Labels))
	}
	return variables
}

func (f *faults) addTemplate(parent *field.Path, webhook Webhook) {
	switch path := parent.Child("template"); {
	case webhook.Template == "":
		if webhook.ContentType != "" {
			f.add(parent.Child("contentType"), "is that of a template, and there is none")
		}
	case !webhook.isJSON() && webhook.mediaType() != "text/plain":
		f.add(parent.Child("contentType"), "must be JSON or text/plain, the formats in which a value is sure to stay text")
	case len(webhook.Template) > maxTemplateBytes:
		f.add(path, "is over %d KiB", maxTemplateBytes>>10)
	case webhook.isJSON() && !json.Valid([]byte(webhook.Template)):
		f.add(path, `is not JSON; tags go inside strings, as in {"text": "{{title}}"}`)
	default:
		webhook.mapTexts(func(text string) string {
			for _, tag := range expression.Tags(text) {
				f.addTag(path, tag)
			}
			return text
		})
	}
}

func (f *faults) addTag(path *field.Path, tag expression.Tag) {
	if tag.Partial {
		f.add(path, "has a tag inside a tag, which would read a value as part of the template")
		return
	}
	if tag.Expression {
		f.addError(path, expression.Check(tag.Text))
	}
	known := Message{}.texts()
	for _, name := range tag.Variables() {
		_, isKnown := known[name]
		isBuiltIn := tag.Expression && (name == "now" || name == "labels")
		if !isKnown && !isBuiltIn && !strings.HasPrefix(name, "labels.") {
			f.add(path, "a message has no %q, only labels.KEY, %s", expression.Abbreviate(name),
				strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
	}
}
