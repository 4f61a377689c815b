package workflow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
)

func (sq *sequencer) expandLoop(c *call, place events.Placement, scope *expression.Scope) error {
	items, tags, err := loopItems(c, scope)
	if err != nil {
		// A loop that `when` turns off as a whole need not have a list.
		skipped, _ := sq.skipUnlessWhen(c, place, scope)
		if skipped {
			return nil
		}
		return err
	}
	if len(items) == 0 {
		sq.journal.Emit(events.NodeSkipped{Placement: place, Message: "Skipped, empty params"})
		return nil
	}
	if c.owner.Type == events.NodeDAG {
		group := sq.tree.draft(place)
		group.Type = events.NodeTaskGroup
		place.Hooked = len(sq.hooks.names(group)) > 0
		sq.journal.Emit(events.NodeStarted{Placement: place, Type: events.NodeTaskGroup})
	}
	sq.journal.Emit(events.LoopExpanded{Node: c.owner.Name, Step: c.Name, Items: items, Tags: tags})
	return nil
}

// loopItems also gives the tags that the items still hold.
func loopItems(c *call, scope *expression.Scope) (items []spec.Item, tags []string, err error) {
	switch {
	case c.WithSequence != nil:
		path := field.NewPath("withSequence")
		sequence, err := renderStrictly(scope, c.WithSequence, path)
		if err != nil {
			return nil, nil, err
		}
		items, faults := sequence.Items(path, false)
		return items, nil, faults.Err()
	case c.WithParam != "":
		list, err := scope.Defer(expression.Written(c.WithParam), expression.Arguments, leftToAttempt(scope))
		if err != nil {
			return nil, nil, fmt.Errorf("withParam: %w", err)
		}
		items, err := parseItems(list.String())
		return items, expression.DistinctTags(list), err
	}
	var texts []expression.Text
	for i, item := range c.WithItems {
		items = append(items, spec.MapItemStrings(item, func(written string) string {
			text, failure := scope.Defer(expression.Written(written), expression.Arguments, leftToAttempt(scope))
			if failure != nil {
				err = cmp.Or(err, fmt.Errorf("withItems[%d]: %w", i, failure))
			}
			texts = append(texts, text)
			return text.String()
		}))
	}
	return items, expression.DistinctTags(texts...), err
}

func parseItems(text string) (items []spec.Item, err error) {
	if err := json.Unmarshal([]byte(text), &items); err != nil {
		return nil, fmt.Errorf("withParam value could not be parsed as a JSON list: %s",
			expression.Abbreviate(strings.TrimSpace(text)))
	}
	if len(items) > spec.MaxLoopItems {
		return nil, fmt.Errorf("withParam has %d items, and a loop may have %d", len(items), spec.MaxLoopItems)
	}
	return items, nil
}

// gather gives one of a loop's aggregates: "result", "parameters" or "parameters.NAME". It holds the
// items that succeeded, in order, so a loop that ran nothing gathers an empty list.
func (c *call) gather(output string) string {
	if text, known := c.gathered[output]; known {
		return text
	}
	gathered := []any{}
	name, ofOneParameter := strings.CutPrefix(output, "parameters.")
	for _, run := range c.runs {
		switch values := byName(run.Outputs.Parameters); {
		case run.Phase != events.Succeeded:
		case output == "result" && run.Outputs.Result != nil:
			gathered = append(gathered, jsonOrText(*run.Outputs.Result))
		case output == "parameters" && len(values) > 0:
			gathered = append(gathered, values)
		case ofOneParameter:
			if value, has := values[name]; has {
				gathered = append(gathered, value)
			}
		}
	}
	if ofOneParameter {
		gathered = parsedIfAllStructured(gathered)
	}
	if c.gathered == nil {
		c.gathered = map[string]string{}
	}
	c.gathered[output] = string(must(json.Marshal(gathered)))
	return c.gathered[output]
}

func jsonOrText(text string) any {
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return text
}

// parsedIfAllStructured gives texts as JSON if every one is an object or a list.
func parsedIfAllStructured(texts []any) []any {
	parsed := make([]any, len(texts))
	for i, value := range texts {
		text := strings.TrimSpace(value.(string))
		if !json.Valid([]byte(text)) || (text[0] != '{' && text[0] != '[') {
			return texts
		}
		parsed[i] = json.RawMessage(spec.ItemText(spec.Item(text)))
	}
	return parsed
}
