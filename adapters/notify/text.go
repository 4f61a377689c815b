package notify

import (
	"regexp"
	"strings"
	"unicode"
)

const ellipsis = "…"

// terminalCode matches the sequences that colour a log.
var terminalCode = regexp.MustCompile(`\x1b\[[0-9;?]*[ -/]*[@-~]`)

// printable keeps lines and tabs, and drops what would steer a terminal or turn the text around.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, terminalCode.ReplaceAllString(text, ""))
}

func oneLine(text string) string { return strings.Join(strings.Fields(printable(text)), " ") }

// head is the text, or as much of its beginning as fits in so many bytes.
func head(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes-len(ellipsis)], "") + ellipsis
}

// tail is the text, or as much of its end as fits in so many bytes.
func tail(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return ellipsis + strings.ToValidUTF8(text[len(text)-bytes+len(ellipsis):], "")
}
