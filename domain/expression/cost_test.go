package expression_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/expr-lang/expr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/expression"
)

// allocatedBy measures memory, which unlike time is the same on a busy machine.
func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestACostlyExpressionIsRefusedBeforeItIsPaidFor(t *testing.T) {
	doubling := func(step string) (source string) {
		for i := range 60 {
			source += fmt.Sprintf("let v%d = "+step+"; ", i+1, i)
		}
		return "let v0 = 'x'; " + source
	}
	for source, want := range map[string]string{
		doubling("v%[2]d + v%[2]d") + "v60":                                     "over the limit",
		doubling("[v%[2]d, v%[2]d]") + "v60":                                    "over the limit of 64 MiB",
		doubling("{a: v%[2]d, b: v%[2]d}") + "string(v60)":                      "over the limit of 64 MiB",
		doubling("[v%[2]d, v%[2]d]") + "v60 == v59":                             "over the limit of 64 MiB",
		"reduce(1..60, #acc + #acc, 'x')":                                       "over the limit",
		"map(1..9999, mebibyte + 'y')":                                          "256 MiB in all",
		"any(1..999999, mebibyte contains 'y')":                                 "reading 2 GiB",
		"repeat(mebibyte, 9999)":                                                "over the limit",
		"replace(mebibyte, 'x', mebibyte)":                                      "over the limit",
		"join(split(mebibyte[:9999], ''), mebibyte)":                            "over the limit",
		"split(repeat(mebibyte, 15), '')":                                       "over the limit",
		"mebibyte matches repeat('x{999}', 9) + 'y'":                            "reading 2 GiB",
		"sprig.regexMatch(repeat('x{999}', 9), mebibyte)":                       "reading 2 GiB",
		"jsonpath(toJson(1..9999), '$[?$[?$[?@ < 0]]]')":                        "reading 2 GiB",
		"uniq(1..900000)":                                                       "reading 2 GiB",
		"let f = sprig.replace; f('x', mebibyte, mebibyte)":                     "over the limit",
		"sprig.join(mebibyte, 1..9999)":                                         "over the limit",
		"sprig.wrapWith(1, mebibyte, mebibyte)":                                 "over the limit",
		"sprig.mustRegexReplaceAll('x', mebibyte[:9999], mebibyte)":             "over the limit",
		"sprig.regexReplaceAll('x+', mebibyte, repeat('$0', 9999))":             "over the limit",
		"sprig.indent(9999999, 'a\\nb')":                                        "over the limit",
		"sprig.randAlpha(99999999)":                                             "over the limit",
		"sprig.seq(99999999)":                                                   "over the limit",
		"let d = sprig.dict(); string(sprig.set(d, 'self', d))":                 "nested 1000 deep",
		"len(1..1000001)":                                                       "memory budget exceeded",
		"jsonpath('[[[[[[[[[1]]]]]]]]]', '$' + repeat('[0,0,0,0,0,0,0,0]', 9))": "over the limit",
		"jsonpath('1', '$[?' + repeat('(', 999999))":                            "over the limit",
		strings.Repeat("(", 8<<20):                                              "50000 tokens",
		strings.Repeat("1+", 6000) + "1":                                        "maximum allowed nodes",
	} {
		s := scope("mebibyte", strings.Repeat("x", 1<<20))
		allocated := allocatedBy(func() {
			_, err := s.Evaluate(source)
			require.ErrorContains(t, err, want, expression.Abbreviate(source))
		})
		assert.Less(t, allocated, uint64(400<<20), expression.Abbreviate(source))
	}
}

func TestAMapCanBeMergedIntoItself(t *testing.T) {
	text, err := scope().Render("{{=let d = {a: 1}; sprig.merge(d, {d: d}, {d: d}, {d: {d: d}})}}", expression.Strict)
	require.NoError(t, err)
	assert.JSONEq(t, `{"a": 1, "d": {"a": 1, "d": {"a": 1}}}`, text)
}

// The oracle is expr-lang with no meter.
func TestMeteringChangesNoResult(t *testing.T) {
	for _, source := range []string{
		"5 in 1..99999999", "'a' not in ['a', 'b']", "1 + 2.5 == 3.5", "{a: 1}?.b?.c() ?? 'none'", "fromJSON('null')?.a.b", "1 < 2 < 3",
		"'a,b' | split(',') | map(# + '!') | join()", "replace('aaa', 'a', 'b', 2) + repeat('c', 2)", "uniq([1, 1.0, [2], [2], nil])",
		"sum(1..4) + sum([1, 2], # * 2) + count([true, false])", "sortBy([{a: 2}, {a: 1}], .a, 'desc')", "groupBy(1..4, # % 2)",
		"reduce(1..3, #acc + # + #index, 10)", "date('2030-01-02') + duration('1h') > date('2030-01-02')", "date('2030-01-02').Add(duration('1h')).Hour()",
		"'a' not matches 'b' && !({}.a matches 'b')", "len(filter(1..9, # > 3))", "first(filter(1..9, # > 3))", "'abc' matches '^a' ? toPairs({a: 1}) : nil", "if 1 > 2 { 'a' } else { 'b' + 'c' }",
	} {
		program, err := expr.Compile(source)
		require.NoError(t, err, source)
		want, err := expr.Run(program, nil)
		require.NoError(t, err, source)
		got, err := scope().Evaluate(source)
		require.NoError(t, err, source)
		assert.Equal(t, want, got, source)
	}
	require.ErrorContains(t, expression.Check("upper(1 + 1)"), "cannot use int")
}

func TestALargeLoopsWorkIsWithinTheLimits(t *testing.T) {
	items := "[" + strings.Repeat(`{"name": "some-item-of-a-loop", "size": 12345},`, 99_999) + `{"name": "last", "size": 1}]`
	text, err := scope("items", items).Render(
		`{{=fromJSON(items) | filter(.size > 0) | map(.name + '.csv') | uniq() | toJson()}} {{=len(jsonpath(items, '$[*].name'))}}`, expression.Strict)
	require.NoError(t, err)
	assert.Equal(t, `["some-item-of-a-loop.csv","last.csv"] 100000`, text)
}

func TestLongTextsAndConditionsAreRefused(t *testing.T) {
	_, err := scope("a", strings.Repeat("x", 1<<20)).Render(strings.Repeat("{{a}}", 17), expression.Lenient)
	require.ErrorContains(t, err, "over 16 MiB once substituted")
	for _, text := range []string{strings.Repeat("1+", 4<<20) + "1 > 0", "[']" + strings.Repeat("+1", 1<<20) + " == [']"} {
		_, err = expression.When(text)
		require.ErrorContains(t, err, "20000 words and operators")
	}
	truth, err := expression.When("'" + strings.Repeat("a (long) output ", 30_000) + "' != '' && 0 < " + strings.Repeat("1+", 9_000) + "1")
	require.NoError(t, err)
	assert.True(t, truth)
}
