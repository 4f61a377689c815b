package expression_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/wakeline/wakeline/domain/expression"
)

func TestWhen(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, "heads == heads": true, "heads == tails": false, "1 == 1.0": true, "1 != '1'": true, "9 < 10": true,
		"true == true": true, "heads =~ hea": true, "a in (a, b)": true, "'a b' == \"a b\"": true, "!(a == a) || 2 * 2 > 3": true,
		"'2030-01-02' > '2030-01-01'": true,
	} {
		got, err := expression.When(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"a ==", "a b == c", "1 + 1", "a == \\", strings.Repeat("(", 100_000)} {
		_, err := expression.When(text)
		require.ErrorContains(t, err, "invalid 'when' expression")
	}
}

func TestDependsNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{
		"a &&": "ends where", "(a": "a ) is missing", "a b": `expected && or || before "b"`, "a.Done": `"Done" is not a result`,
		"a & b": `before "&"`, "|| a": "expected a task's name", strings.Repeat("!", 200) + "a": "nested more than",
	} {
		_, err := expression.ParseDepends(text)
		require.ErrorContains(t, err, want, text)
	}
}

// The oracle is expr-lang, whose !, && and || bind the same way.
func TestDependsAgreesWithBooleanLogic(t *testing.T) {
	var formula func(t *rapid.T, depth int) string
	formula = func(t *rapid.T, depth int) string {
		switch rapid.IntRange(0, min(3, depth)).Draw(t, "form") {
		case 1:
			return "!" + formula(t, depth-1)
		case 2:
			return "(" + formula(t, depth-1) + ")"
		case 3:
			return formula(t, depth-1) + rapid.SampledFrom([]string{" && ", "||"}).Draw(t, "operator") + formula(t, depth-1)
		}
		return rapid.SampledFrom([]string{"T", "F"}).Draw(t, "task")
	}
	rapid.Check(t, func(t *rapid.T) {
		text := formula(t, 6)
		depends, err := expression.ParseDepends(text)
		require.NoError(t, err)
		want, err := scope("T", true, "F", false).EvaluateBool(text)
		require.NoError(t, err)
		require.Equal(t, want, depends.Holds(func(operand expression.Operand) bool { return operand.Task == "T" }))
	})
}

func FuzzDepends(f *testing.F) {
	f.Add("a && !(b.Failed || c)")
	f.Fuzz(func(t *testing.T, text string) {
		if depends, err := expression.ParseDepends(text); err == nil {
			depends.Holds(func(operand expression.Operand) bool {
				require.Contains(t, depends.Operands, operand)
				return true
			})
		}
	})
}

// Go is the oracle, for what a substituted `when` mostly is: comparisons of words, quoted text and numbers.
func TestWhenAgreesWithGo(t *testing.T) {
	var formula func(t *rapid.T, depth int) (string, bool)
	formula = func(t *rapid.T, depth int) (string, bool) {
		switch form := rapid.IntRange(0, min(4, depth+1)).Draw(t, "form"); form {
		case 0:
			a, b := rapid.IntRange(0, 12).Draw(t, "a"), rapid.IntRange(0, 12).Draw(t, "b")
			return fmt.Sprintf("%d < %d.0", a, b), a < b
		case 1:
			word := rapid.StringMatching(`[xy][xy0-9_]?`)
			a, b := word.Draw(t, "a"), word.Draw(t, "b")
			return fmt.Sprintf("%s == '%s'", a, b), a == b
		case 2:
			text, truth := formula(t, depth-1)
			return "!(" + text + ")", !truth
		default:
			left, a := formula(t, depth-1)
			right, b := formula(t, depth-1)
			if form == 3 {
				return "(" + left + " && " + right + ")", a && b
			}
			return "(" + left + " || " + right + ")", a || b
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		text, want := formula(t, 5)
		got, err := expression.When(text)
		require.NoError(t, err)
		require.Equal(t, want, got, text)
	})
}

func FuzzWhen(f *testing.F) {
	f.Add(`heads == 'tails' || !(1 + 2 >= 3) && a in (a, [b c]) ? x =~ "y" : false`)
	f.Fuzz(func(t *testing.T, text string) {
		if truth, err := expression.When(text); err != nil {
			require.False(t, truth)
			require.ErrorContains(t, err, "invalid 'when' expression")
		}
	})
}
