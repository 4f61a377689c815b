package expression

import (
	"fmt"
	"strings"

	"github.com/casbin/govaluate"
)

// maxWhenParentheses bounds the recursion of govaluate's planner, since a step's output may be
// substituted into the text. maxWhenTokens bounds its time.
const (
	maxWhenParentheses = 1_000
	maxWhenTokens      = 10_000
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
	if strings.Count(text, "(") > maxWhenParentheses || len(strings.Fields(text)) > maxWhenTokens {
		return nil, fmt.Errorf("it has over %d parentheses or %d words", maxWhenParentheses, maxWhenTokens)
	}
	parsed, err := govaluate.NewEvaluableExpression(text)
	if err != nil {
		return nil, fmt.Errorf("%w (text with spaces, dots or hyphens needs quotes)", err)
	}
	return parsed.Eval(bareWords{})
}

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
