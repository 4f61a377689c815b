package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAParameterFileKeepsItsValuesAsTheyAreWritten(t *testing.T) {
	for content, want := range map[string][]string{
		"":                                      nil,
		"a: 1.10\nb: 007\nc: no\nd: 2026-03-01": {"a=1.10", "b=007", "c=no", "d=2026-03-01"},
		"\ufeff---\r\n# note\r\na: x=y\r\n---\r\n": {"a=x=y"},
		`{"a": "", "b": [1, {"c": "<d>"}]}`:        {"a=", `b=[1,{"c":"<d>"}]`},
		"a: &both |\n  one\n  two\nb: *both":       {"a=one\ntwo\n", "b=one\ntwo\n"},
	} {
		pairs, err := parseParameters([]byte(content))
		require.NoError(t, err, content)
		assert.Equal(t, want, pairs, content)
	}
	for content, want := range map[string]string{
		"a:": "a: it has no value", "a: 1\na: 2": "already defined", "a: 1\n---\nb: 2": "several documents", "[a]": "cannot unmarshal",
	} {
		_, err := parseParameters([]byte(content))
		assert.ErrorContains(t, err, want, content)
	}
}
