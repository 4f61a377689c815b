package spec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

// MaxLoopItems bounds one loop.
const MaxLoopItems = 100_000

// Item is one value of a loop. It stays JSON text, so that numbers keep every digit.
type Item = json.RawMessage

// ItemText is what {{item}} gives: a string bare, and anything else as compact JSON.
func ItemText(item Item) string {
	var text string
	if isKind(item, '"') && json.Unmarshal(item, &text) == nil {
		return text
	}
	if fields := ItemFields(item); fields != nil {
		return compactJSON(fields)
	}
	return compactJSON(item)
}

// ItemFields gives the members of an item that is a map, and nil for any other.
func ItemFields(item Item) map[string]Item {
	var fields map[string]Item
	if !isKind(item, '{') || json.Unmarshal(item, &fields) != nil {
		return nil
	}
	return fields
}

// FieldText is what {{item.KEY}} gives. Unlike ItemText it keeps the order of a map's keys, and escapes no <, > or &.
func FieldText(value Item) string {
	if isKind(value, '"') {
		return ItemText(value)
	}
	return withoutHTMLEscapes.Replace(compactJSON(value))
}

var withoutHTMLEscapes = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// orderedText is ItemText with a map's keys in their own order.
func orderedText(value Item) string {
	if isKind(value, '{') {
		return compactJSON(value)
	}
	return ItemText(value)
}

// ItemLabel is the part of a node's name that shows its item.
func ItemLabel(item Item) string {
	var pieces []string
	var elements []Item
	label := orderedText(item)
	if fields := ItemFields(item); fields != nil {
		for key, value := range fields {
			pieces = append(pieces, key+":"+orderedText(value))
		}
		slices.Sort(pieces)
		label = strings.Join(pieces, ",")
	} else if isKind(item, '[') && json.Unmarshal(item, &elements) == nil {
		for _, element := range elements {
			pieces = append(pieces, orderedText(element))
		}
		label = "[" + strings.Join(pieces, " ") + "]"
	}
	return withoutParentheses.Replace(label)
}

var withoutParentheses = strings.NewReplacer("(", "", ")", "")

// MapItemStrings copies an item with each of its strings passed through change.
func MapItemStrings(item Item, change func(string) string) Item {
	if !bytes.Contains(item, []byte("{{")) {
		return item
	}
	var elements []Item
	if fields := ItemFields(item); fields != nil {
		changed := make(map[string]Item, len(fields))
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			changed[change(key)] = MapItemStrings(fields[key], change)
		}
		return Item(compactJSON(changed))
	}
	if isKind(item, '[') && json.Unmarshal(item, &elements) == nil {
		for i := range elements {
			elements[i] = MapItemStrings(elements[i], change)
		}
		return Item(compactJSON(elements))
	}
	return Item(compactJSON(change(ItemText(item))))
}

func isKind(item Item, opening byte) bool { return len(item) > 0 && item[0] == opening }

// compactJSON is for strings, and for JSON that was checked when it was read.
func compactJSON(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("checked JSON does not encode: %v", err))
	}
	return string(encoded)
}

// Items lists the numbers of a sequence as strings. With allowTags it only checks what holds no tag.
func (s *Sequence) Items(path *field.Path, allowTags bool) ([]Item, Faults) {
	r := textReader{allowTags: allowTags}
	start, step := r.integer(s.Start, path.Child("start"), 0), 1
	count := uint(r.count(s.Count, path.Child("count"), 0))
	end := r.integer(s.End, path.Child("end"), start)
	if s.End != nil && (!allowTags || s.Start == nil || !expression.HasTags(s.Start.StrVal)) {
		count = min(uint(max(start, end)-min(start, end)), MaxLoopItems) + 1
		if end < start {
			step = -1
		}
	}
	switch {
	case (s.Count == nil) == (s.End == nil):
		r.faults.add(path, "needs either count or end")
	case count > MaxLoopItems:
		r.faults.add(path, "has more than the %d items that a loop may have", MaxLoopItems)
	}
	format := s.Format
	if format == "" {
		format = "%d"
	}
	if sample := fmt.Sprintf(format, start); !r.skips(s.Format) && (strings.Contains(sample, "%!") || len(sample) > 1024) {
		r.faults.add(path.Child("format"), "%q must format one integer, as %%d or %%03x does", format)
	}
	if len(r.faults) == 0 && int(count)*len(fmt.Sprintf(format, start)) > expression.MaxScopeBytes {
		r.faults.add(path.Child("format"), "makes items of over %d MiB in all", expression.MaxScopeBytes>>20)
	}
	if allowTags || len(r.faults) > 0 {
		return nil, r.faults
	}
	items := make([]Item, count)
	for i := range items {
		items[i] = Item(compactJSON(fmt.Sprintf(format, start+i*step)))
	}
	return items, nil
}
