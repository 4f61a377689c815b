package events

import (
	"bytes"
	"encoding/json"
	"slices"
)

// inputKey opens the stored payload of a record that has an Input. There the hash covers it, and it costs no row.
const inputKey = `{"decidedOn":`

// JoinInput gives the payload that stores an event's JSON with its record's Input, which may be nil.
func JoinInput(event, input json.RawMessage) json.RawMessage {
	if input == nil {
		return event
	}
	separator := ","
	if string(event) == "{}" {
		separator = ""
	}
	return slices.Concat([]byte(inputKey), input, []byte(separator), event[1:])
}

// SplitInput undoes JoinInput. It does not parse either part, since nearly every reader wants only the event.
func SplitInput(payload json.RawMessage) (event, input json.RawMessage) {
	rest, hasInput := bytes.CutPrefix(payload, []byte(inputKey))
	if !hasInput {
		return payload, nil
	}
	end := objectLength(rest)
	return slices.Concat([]byte("{"), bytes.TrimPrefix(rest[end:], []byte(","))), rest[:end]
}

// objectLength is that of the JSON object at the start of text, or of all the text if that never closes.
func objectLength(text []byte) int {
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{':
			depth++
		case c == '}':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}
