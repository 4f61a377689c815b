package postgres

import (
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

func fromStored(stored pgtype.Text) json.RawMessage {
	switch {
	case !stored.Valid:
		return nil
	case strings.Contains(stored.String, "␀"):
		return json.RawMessage(showNUL.Replace(stored.String))
	}
	return json.RawMessage(stored.String)
}
