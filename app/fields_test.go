package app

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFields(t *testing.T) {
	const document = `{"a":{"b":1,"c":9007199254740993},"list":[{"b":1,"c":2}],"z":"text"}`
	for selection, want := range map[string]string{
		"":           document,
		"a.c,z":      `{"a":{"c":9007199254740993},"z":"text"}`,
		"a.b,a":      `{"a":{"b":1,"c":9007199254740993}}`,
		"list.b":     `{"list":[{"b":1}]}`,
		"-a,list.c":  `{"list":[{"b":1}],"z":"text"}`,
		"nothing.at": `{}`,
	} {
		got, err := ParseFields(selection).apply([]byte(document))
		require.NoError(t, err)
		assert.Equal(t, want, string(got), selection)
	}
}
