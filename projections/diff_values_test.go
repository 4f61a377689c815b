package projections

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDiffJSON(t *testing.T) {
	long := strings.Repeat("a", 1000)
	for _, c := range []struct {
		a, b string
		want []Change
	}{
		{`{"a":[1,2]}`, `{ "a": [1, 2] }`, nil},
		{`{"a":1}`, `{"a":"1"}`, []Change{{"a", new("1"), new(`"1"`)}}},
		{`{"a":{"b":true}}`, `{}`, []Change{{"a", new(`{"b":true}`), nil}}},
		{
			`[{"name":"x","v":1}]`, `[{"name":"w"},{"name":"x","v":2}]`,
			[]Change{{"[w]", nil, new(`{"name":"w"}`)}, {"[x].v", new("1"), new("2")}},
		},
		{
			`{"l":[{"name":"x"},{"name":"y"}]}`, `{"l":[{"name":"y"},{"name":"x"}]}`,
			[]Change{{"l (order)", new("[x][y]"), new("[y][x]")}},
		},
		{`[{"name":"x"},{"name":"x"}]`, `[{"name":"x"},{"name":"x","v":1}]`, []Change{{"[1].v", nil, new("1")}}},
		{
			`["` + long + `b"]`, `["` + long + `c"]`,
			[]Change{{"[0]", new("…" + long[:40] + "b"), new("…" + long[:40] + "c")}},
		},
	} {
		assert.Equal(t, c.want, DiffJSON(json.RawMessage(c.a), json.RawMessage(c.b)), c.a)
	}
}
