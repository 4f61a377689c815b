package expression_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/expression"
)

func scopeWith(values map[string]any) *expression.Scope {
	variables := expression.Variables{}
	for name, value := range values {
		variables[name] = expression.Constant(value)
	}
	return &expression.Scope{Sources: []expression.Source{variables.Source}}
}

func TestOnlyAnAuthorsTagsAreResolvedLater(t *testing.T) {
	for written, want := range map[string]string{
		"{{retries}}":                                  "2",
		"é{{ retries }} {{data}} {{retries}}":          "é2 ü{{retries}} 2",
		"{{=sprig.int(retries) + 1}}":                  "3",
		"{{ =sprig.int({{retries}}) * 2 }}":            "4",
		"{{=retries + '{{data}}'}}":                    "2ü{{retries}}",
		"{{passed}}":                                   "try-2",
		"{{=passed + '!'}}":                            "try-2!",
		"{{=passed + data}}":                           "try-{{retries}}ü{{retries}}",
		"{{ jinja }} {{= other }} {{lastRetry.unset}}": "{{ jinja }} {{= other }} {{lastRetry.unset}}",
	} {
		t.Run(written, func(t *testing.T) {
			caller := scopeWith(map[string]any{"data": "ü{{retries}}", "passed": expression.Written("try-{{retries}}")})
			argument, err := caller.Defer(expression.Written(written), expression.Arguments, expression.IsPerAttempt)
			require.NoError(t, err)

			stored := expression.TextOf(argument.String(), argument.Spans())
			assert.Equal(t, argument.Spans(), stored.Spans())
			got, err := scopeWith(map[string]any{"retries": "2", "in": stored}).Render("{{in}}", expression.Strict)
			require.NoError(t, err)
			assert.Equal(t, want, got)
		})
	}
}

func TestATextThatLeadsBackToItselfEnds(t *testing.T) {
	scope := scopeWith(map[string]any{"item.a": expression.Written("a{{item.b}}"), "item.b": expression.Written("b{{item.a}}")})
	got, err := scope.Resolve(expression.Written("{{item.a}}"), expression.Strict)
	require.NoError(t, err)
	assert.Equal(t, []string{"{{item.b}}"}, got.Tags())
}
