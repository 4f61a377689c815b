package expression_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/wakeline/wakeline/domain/expression"
)

func scope(pairs ...any) *expression.Scope {
	variables := expression.Variables{}
	for i := 0; i < len(pairs); i += 2 {
		variables[pairs[i].(string)] = expression.Constant(pairs[i+1])
	}
	return &expression.Scope{Sources: []expression.Source{variables.Source}, Now: time.Date(2030, 5, 6, 7, 8, 9, 0, time.UTC), Seed: "seed"}
}

func usual() *expression.Scope {
	return scope("inputs.parameters.n", "7", "inputs.parameters", "[]", "inputs.parameters.a-b", "x", "item", "n",
		"steps.skipped.outputs.result", nil, "workflow.labels.app.io/name", "shop",
		"inputs.parameters.json", `{"id": 9007199254740993, "a-b": 1, "list": [{"n": 1}, {"n": 2}]}`)
}

func ExampleScope_Render() {
	text, _ := scope("inputs.parameters.n", "7").Render("{{inputs.parameters.n}} doubled is {{=asInt(inputs.parameters.n) * 2}}", expression.Strict)
	fmt.Println(text)
	// Output: 7 doubled is 14
}

func TestRender(t *testing.T) {
	for text, want := range map[string]string{
		"{{ inputs.parameters.n }}":                                    "7",
		"{{inputs.parameters.{{item}}}}":                               "7",
		`{"a":{{inputs.parameters.n}}}`:                                `{"a":7}`,
		"{{{inputs.parameters.n}}}":                                    "{7}",
		"{{ .Values.x }} {{ open {{item}}":                             "{{ .Values.x }} {{ open n",
		"{{= it's }} {{item}}":                                         "{{= it's }} n",
		"{{=inputs.parameters['a-b']}}":                                "x",
		"{{= {a: {b: '}}'}} }}":                                        `{"a":{"b":"}}"}}`,
		"{{=map(1..3, {# * 2})}}":                                      "[2,4,6]",
		"{{=let n = 2; n * n}}":                                        "4",
		"{{=steps.skipped.outputs.result ?? 'spare'}}":                 "spare",
		"{{=inputs.parameters.missing ?? 'spare'}}":                    "spare",
		"{{=workflow.labels['app.io/name']}}":                          "shop",
		"{{=inputs.parameters[item]}}":                                 "7",
		"{{=jsonpath(inputs.parameters.json, '$.id')}}":                "9007199254740993",
		"{{=jsonpath(inputs.parameters.json, '$.a-b')}}":               "1",
		"{{=jsonpath(inputs.parameters.json, '$.list[?(@.n>1)].n')}}":  "[2]",
		"{{=sprig.date('2006-01-02', sprig.now())}} {{=now().Year()}}": "2030-05-06 2030",
		"{{=(sprig.int(inputs.parameters.n)+1)*25}}Mi":                 "200Mi",
		"{{=sprig.join('-', sprig.until(3))}}":                         "0-1-2",
		"{{=unknown.name}}":                                            "{{=unknown.name}}",
	} {
		got, err := usual().Render(text, expression.Lenient)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestWhatCannotBeResolved(t *testing.T) {
	for text, want := range map[string]struct {
		from   expression.Mode
		reason string
	}{
		"{{steps.skipped.outputs.result}}":                   {expression.Lenient, "absent optional"},
		"{{steps.other.status}}":                             {expression.Arguments, "failed to resolve {{steps.other.status}}"},
		"{{=asInt(item)}}":                                   {expression.Arguments, "{{=asInt(item)}}: invalid operation: int(n)"},
		"{{=sprig.env('HOME')}}":                             {expression.Arguments, "reads from outside"},
		"{{=sprig.getHostByName('localhost')}}":              {expression.Arguments, "reads from outside"},
		"{{=let s = sprig; s.env('HOME')}}":                  {expression.Arguments, "name a function of sprig directly"},
		"{{=sprig.repeat(1000000000, 'ab')}}":                {expression.Arguments, "over the limit"},
		"{{=sprig.untilStep(0, 99999999999, 1)}}":            {expression.Arguments, "over the limit"},
		"{{=let x = 1..999; any(x, any(x, any(x, # < 0)))}}": {expression.Arguments, "loops more than"},
		"{{name}}":       {expression.Strict, "failed to resolve {{name}}"},
		"{{=retries+1}}": {expression.Strict, "{{=retries+1}}"},
	} {
		for _, mode := range []expression.Mode{expression.Lenient, expression.Arguments, expression.Strict} {
			if got, err := usual().Render(text, mode); mode >= want.from {
				require.ErrorContains(t, err, want.reason, text)
			} else {
				assert.Equal(t, text, got)
			}
		}
	}
}

func TestRandomFunctionsFollowTheSeed(t *testing.T) {
	draw := func(seed string) []string {
		s := usual()
		s.Seed = seed
		text, err := s.Render("{{=sprig.uuidv4()}} {{=sprig.uuidv4()}} {{=sprig.randAlphaNum(20)}}", expression.Strict)
		require.NoError(t, err)
		return strings.Fields(text)
	}
	assert.Equal(t, draw("a"), draw("a"))
	assert.NotEqual(t, draw("a"), draw("b"))
	assert.NotEqual(t, draw("a")[0], draw("a")[1])
}

func TestRenderFieldsLeavesItsOriginalAlone(t *testing.T) {
	type value struct {
		List []string          `json:"list"`
		Map  map[string]string `json:"map"`
		Text *string           `json:"text"`
	}
	build := func(text string) *value { return &value{[]string{text}, map[string]string{text: text}, &text} }
	original := build("{{item}}")
	rendered, err := expression.RenderFields(usual(), original, nil, expression.Strict)
	require.NoError(t, err)
	assert.Equal(t, []*value{build("n"), build("{{item}}")}, []*value{rendered, original})
	_, err = expression.RenderFields(usual(), build("{{nothing}}"), nil, expression.Strict)
	require.ErrorContains(t, err, "list[0]: failed to resolve")
}

var tagLike = rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{"{{", "}}", "{", "}", "=", " ", "'", `"`, `\`, "x", "\x00", "é"})),
	func(pieces []string) string { return strings.Join(pieces, "") })

func TestAValueIsNeverReadAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := tagLike.Draw(t, "value") + "{{item}}"
		got, err := scope("item", value).Render("<{{item}}|{{=item}}>", expression.Strict)
		require.NoError(t, err)
		require.Equal(t, "<"+value+"|"+value+">", got)
	})
}

func TestTextWithNothingToResolveIsUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.ReplaceAll(tagLike.Draw(t, "text"), "=", "= )")
		got, err := scope().Render(text, expression.Lenient)
		require.NoError(t, err)
		require.Equal(t, text, got)
	})
}

func FuzzRender(f *testing.F) {
	f.Add("a {{b}} {{ {{c}} }} {")
	f.Fuzz(func(t *testing.T, text string) {
		expression.Tags(text)
		if got, err := scope().Render(text, expression.Lenient); !strings.Contains(text, "=") && len(text) < expression.MaxTextBytes {
			require.NoError(t, err)
			require.Equal(t, text, got)
		}
	})
}

func TestTagsAreFoundWhereverTheyStand(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var text string
		var want []expression.Tag
		for range rapid.IntRange(0, 5).Draw(t, "tags") {
			tag := expression.Tag{Text: rapid.StringMatching(`[a-z][-a-z.]{0,5}`).Draw(t, "name")}
			if rapid.Bool().Draw(t, "expression") {
				tag = expression.Tag{Expression: true, Text: rapid.SampledFrom([]string{`'}}'`, `"\"}}"`, "{a: {b: 1}}", "a.b"}).Draw(t, "source")}
			}
			text += rapid.StringMatching(`([}'"=\\ x\n]|\{x)*`).Draw(t, "between") + tag.String()
			want = append(want, tag)
		}
		require.Equal(t, want, expression.Tags(text), text)
	})
}

func FuzzExpression(f *testing.F) {
	f.Add(`let n = asInt(inputs.parameters.n); map(1..n, {sprig.repeat(#, item) + toJSON([#])}) | join(',') ?? jsonpath(inputs.parameters.json, '$..n')`)
	f.Add(`sprig.merge(sprig.dict('a', [1]), {b: split(replace('a b', ' ', ','), ',')})?.b[0] matches 'a+'`)
	f.Fuzz(func(t *testing.T, source string) {
		if _, err := usual().Evaluate(source); err == nil {
			require.NoError(t, expression.Check(source))
		}
	})
}
