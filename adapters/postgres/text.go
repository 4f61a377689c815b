package postgres

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// Users' text may hold NUL, and Postgres' JSON operators fail on any document that has \u0000 in it.
// So NUL is stored as ␀0, and the symbol ␀ itself as ␀1. An escaped backslash is matched first, so that
// the text \\u0000 is left alone.
var (
	hideNUL = strings.NewReplacer(`\\`, `\\`, `\u0000`, "␀0", "␀", "␀1")
	showNUL = strings.NewReplacer("␀0", `\u0000`, "␀1", "␀")
)

func toStored(document json.RawMessage) pgtype.Text {
	text := string(document)
	if strings.Contains(text, `\u0000`) || strings.Contains(text, "␀") {
		text = hideNUL.Replace(text)
	}
	return pgtype.Text{String: text, Valid: document != nil}
}

// fromStored gives nil for NULL.
func fromStored(stored []byte) json.RawMessage {
	if bytes.Contains(stored, []byte("␀")) {
		return json.RawMessage(showNUL.Replace(string(stored)))
	}
	return stored
}
