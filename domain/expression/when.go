package expression

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/casbin/govaluate"
)

// maxWhenParentheses bounds the recursion of govaluate's planner, since a step's output may be
// substituted into the text. maxWhenTokens bounds its time.
const (
	maxWhenParentheses = 1_000
	maxWhenTokens      = 20_000
)

// When evaluates a `when` whose tags have been substituted. Bare words are strings.
func When(text string) (truth bool, err error) {
	if strings.TrimSpace(text) == "" {
		return true, nil
	}
	defer func() {
		// govaluate panics on some malformed input, such as a trailing backslash.
		if cause := recover(); cause != nil {
			err = invalidWhen(text, cause)
		}
	}()
	value, err := evaluateWhen(text)
	if err != nil {
		return false, invalidWhen(text, err)
	}
	truth, isBool := value.(bool)
	if !isBool {
		return false, invalidWhen(text, fmt.Sprintf("it gave %v, not true or false", value))
	}
	return truth, nil
}

func evaluateWhen(text string) (any, error) {
	if !isWithinLimits(text) {
		return nil, fmt.Errorf("it has over %d parentheses, or %d words and operators", maxWhenParentheses, maxWhenTokens)
	}
	parsed, err := govaluate.NewEvaluableExpression(withDatesAsSeconds(text))
	if err != nil {
		return nil, fmt.Errorf("%w (text with spaces, dots or hyphens needs quotes)", err)
	}
	return parsed.Eval(bareWords{})
}

// whenToken is quoted text, a bracketed name, a word, an operator or one other character. As in govaluate,
// either quote closes a string.
var whenToken = regexp.MustCompile(`(?s)['"](?:\\.|[^'"\\])*['"]?|\[(?:\\.|[^\]\\])*\]?|[\pL\pN_.]+|[=!<>&|~]{1,2}|\\.|\S`)

func isWithinLimits(text string) bool {
	if len(text) <= maxWhenParentheses {
		return true
	}
	tokens, parentheses := whenToken.FindAllString(text, maxWhenTokens+1), 0
	for _, token := range tokens {
		if token == "(" {
			parentheses++
		}
	}
	return len(tokens) <= maxWhenTokens && parentheses <= maxWhenParentheses
}

// dateLayouts are the quoted texts that a `when` compares as times.
var dateLayouts = []string{
	time.ANSIC, time.UnixDate, time.RubyDate, time.Kitchen, time.RFC3339, time.DateOnly, time.DateTime,
	"2006-01-02 15:04", "2006-01-02 15:04:05-07:00", "2006-01-02T15Z0700", "2006-01-02T15:04Z0700", "2006-01-02T15:04:05Z0700",
}

// withDatesAsSeconds turns dates into Unix seconds. Left to govaluate, one without an offset would be in the machine's
// zone, and one that ends in Z would be text.
func withDatesAsSeconds(text string) string {
	const longestDate = 64
	return whenToken.ReplaceAllStringFunc(text, func(token string) string {
		if len(token) < 2 || len(token) > longestDate || !isQuote(token[0]) || !isQuote(token[len(token)-1]) {
			return token
		}
		for _, layout := range dateLayouts {
			if date, err := time.ParseInLocation(layout, token[1:len(token)-1], time.UTC); err == nil {
				return fmt.Sprintf(" %d ", date.Unix())
			}
		}
		return token
	})
}

func isQuote(c byte) bool { return c == '"' || c == '\'' }

type bareWords struct{}

func (bareWords) Get(word string) (any, error) { return word, nil }

func invalidWhen(text string, cause any) error {
	return fmt.Errorf("invalid 'when' expression '%s': %v", Abbreviate(text), cause)
}

// Abbreviate shortens users' text for a message.
func Abbreviate(text string) string {
	const longest = 300
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}
