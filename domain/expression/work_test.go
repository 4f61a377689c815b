package expression_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/expression"
)

func workOf(t *testing.T, source string) (work int) {
	s := scope("text", "["+strings.Repeat("1,", 5_000)+"1]")
	s.Account = &expression.Account{Total: &work}
	_, err := s.Evaluate(source)
	require.NoError(t, err, expression.Abbreviate(source))
	return work
}

// Each of these takes far longer than its iterations and its values say.
func TestWhatIsSlowPaysForItAndTheSameEachTime(t *testing.T) {
	plain := workOf(t, "all(1..100, # > 0 && text != '')")
	for _, body := range []string{
		strings.Repeat("# * ", 4_000) + "1 != 0.5",
		"jsonpath(text, '$[0]') == 1",
		"text matches '[12,]+x|.'",
		"timezone('Europe/Zurich') != timezone('Asia/Tokyo')",
	} {
		source := "all(1..100, " + body + ")"
		first := workOf(t, source)
		assert.Greater(t, first, 3*plain, expression.Abbreviate(body))
		assert.Equal(t, first, workOf(t, source), "once it is compiled")
	}
}

func TestTagsPastTheLimitOfWorkFailEvenWhereOthersAreLeftAsText(t *testing.T) {
	const tag = "{{=repeat('y', 120000) matches '^x{1000}'}}"
	_, err := scope().Render(strings.Repeat(tag, 3), expression.Lenient)
	require.NoError(t, err)
	_, err = scope().Render(strings.Repeat(tag, 5), expression.Lenient)
	require.ErrorIs(t, err, expression.ErrTooCostly)
}
