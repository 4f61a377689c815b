package expression

import (
	"encoding/json"
	"strings"
	"unicode/utf8"
)

// Escaping says how a list or a map spells <, > and &. Under Argo, a tag and an event's parameter differ in that.
type Escaping bool

// The ways of escaping.
const (
	EscapeHTML Escaping = true
	KeepHTML   Escaping = false
)

// Format writes a value as JSON, less the quotes around what JSON makes a string of, such as a time.
func Format(value any, escaping Escaping) (string, error) {
	if text, isText := value.(string); isText && utf8.ValidString(text) {
		return text, nil
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(bool(escaping))
	if err := encoder.Encode(value); err != nil {
		return "", err
	}
	text := strings.TrimSuffix(encoded.String(), "\n")
	if !strings.HasPrefix(text, `"`) {
		return text, nil
	}
	var bare string
	err := json.Unmarshal([]byte(text), &bare)
	return bare, err
}
