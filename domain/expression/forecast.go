package expression

import (
	"reflect"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/vm/runtime"
	lru "github.com/hashicorp/golang-lru/v2"
)

// A forecast refuses a call whose result or work is far larger than its arguments, before it is made.
type forecast func(m *meter, arguments []any)

// forecasts are by the functions' names. Those of sprig are in lower case, less any "must".
var forecasts = map[string]forecast{
	"repeat": func(_ *meter, a []any) { withinProduct(len(textOf(a[0])), runtime.ToInt(a[1])) },
	"replace": func(_ *meter, a []any) {
		times := strings.Count(textOf(a[0]), textOf(a[1]))
		if len(a) > 3 && runtime.ToInt(a[3]) >= 0 {
			times = min(times, runtime.ToInt(a[3]))
		}
		withinProduct(times, len(textOf(a[2])))
	},
	"join":       func(_ *meter, a []any) { withinProduct(lengthOf(a[0]), len(textOf(a[len(a)-1]))) },
	"split":      func(_ *meter, a []any) { withinSplit(a[0], a[1], a[2:]) },
	"splitAfter": func(_ *meter, a []any) { withinSplit(a[0], a[1], a[2:]) },
	"uniq":       func(m *meter, a []any) { m.chargePairs(a[0], distinct(a[0])/2) },

	"sprig.replace": func(_ *meter, a []any) { withinProduct(strings.Count(textOf(a[2]), textOf(a[0])), len(textOf(a[1]))) },
	"sprig.join":    func(_ *meter, a []any) { withinProduct(lengthOf(a[1]), len(textOf(a[0]))) },
	"sprig.wrapwith": func(_ *meter, a []any) {
		withinProduct(2*len(textOf(a[2]))/max(1, runtime.ToInt(a[0])), len(textOf(a[1])))
	},
	"sprig.split":     func(_ *meter, a []any) { withinSplit(a[1], a[0], nil) },
	"sprig.splitlist": func(_ *meter, a []any) { withinSplit(a[1], a[0], nil) },
	"sprig.splitn":    func(_ *meter, a []any) { withinSplit(a[2], a[0], a[1:2]) },
	"sprig.chunk":     func(_ *meter, a []any) { within(runtime.ToInt(a[0]), maxListLength) },
	"sprig.uniq":      func(m *meter, a []any) { m.chargePairs(a[0], distinct(a[0])/2) },
	"sprig.without":   func(m *meter, a []any) { m.chargePairs(a[0], lengthOf(a[1])) },

	"sprig.regexmatch":             func(m *meter, a []any) { _, _ = m.pattern(a[0], a[1]) },
	"sprig.regexfind":              func(m *meter, a []any) { _, _ = m.pattern(a[0], a[1]) },
	"sprig.regexreplaceall":        forecastRegexReplace,
	"sprig.regexreplaceallliteral": forecastRegexReplace,
	"sprig.regexfindall":           forecastRegexList,
	"sprig.regexsplit":             forecastRegexList,

	"date": forecastSlowCall, "timezone": forecastSlowCall, "sprig.dateinzone": forecastSlowCall,
	"sprig.date_in_zone": forecastSlowCall, "sprig.htmldateinzone": forecastSlowCall,
	"sprig.semvercompare": forecastSlowCall, "sprig.buildcustomcert": forecastSlowCall,
}

func textOf(value any) string {
	text, _ := value.(string)
	return text
}

func lengthOf(value any) int {
	if list := reflect.ValueOf(value); list.Kind() == reflect.Slice {
		return list.Len()
	}
	return 0
}

// distinct counts a list's different members. Lists and maps count as all different.
func distinct(list any) (count int) {
	seen := map[any]bool{}
	for i := range lengthOf(list) {
		member := reflect.ValueOf(list).Index(i)
		if !member.Comparable() {
			count++
		} else {
			seen[member.Interface()] = true
		}
	}
	return count + len(seen)
}

// chargePairs pays for comparing each member of a list with that many others.
func (m *meter) chargePairs(list any, others int) { m.chargeRead(weigh(list) * others) }

func withinProduct(times, bytes int) {
	if bytes > 0 {
		within(within(times, MaxTextBytes)*bytes, MaxTextBytes)
	}
}

func withinSplit(text, separator any, most []any) {
	pieces := strings.Count(textOf(text), textOf(separator))
	if len(most) > 0 && runtime.ToInt(most[0]) >= 0 {
		pieces = min(pieces, runtime.ToInt(most[0]))
	}
	within(pieces, maxListLength)
}

type sizedPattern struct {
	*regexp.Regexp
	steps int
}

var patterns, _ = lru.New[string, sizedPattern](64)

// pattern compiles a regular expression, and pays for each of its steps at each byte of the text.
func (m *meter) pattern(source, text any) (*regexp.Regexp, error) {
	compiled, known := patterns.Get(textOf(source))
	if !known {
		parsed, err := syntax.Parse(textOf(source), syntax.Perl)
		if err != nil {
			return nil, err
		}
		program, err := syntax.Compile(parsed.Simplify())
		if err != nil {
			return nil, err
		}
		compiled = sizedPattern{regexp.MustCompile(textOf(source)), len(program.Inst)}
		if compiled.steps <= longestCached {
			patterns.Add(textOf(source), compiled)
		}
	}
	m.chargeRead(compiled.steps * weigh(text))
	m.chargeWork(compiled.steps * weigh(text) * workPerPatternStep)
	return compiled.Regexp, nil
}

// matches is expr-lang's operator.
func (m *meter) matches(text, pattern any) (bool, error) {
	if text == nil || pattern == nil {
		return false, nil
	}
	compiled, err := m.pattern(pattern.(string), text)
	if bytes, isBytes := text.([]byte); isBytes {
		text = string(bytes)
	}
	return err == nil && compiled.MatchString(text.(string)), err
}

// matchesOf counts a pattern's matches in a text, and their bytes. A bad pattern has none: sprig reports it.
func (m *meter) matchesOf(pattern, text any) (count, bytes int) {
	if compiled, err := m.pattern(pattern, text); err == nil {
		compiled.ReplaceAllStringFunc(textOf(text), func(match string) string {
			count, bytes = within(count+1, maxListLength), bytes+len(match)
			return ""
		})
	}
	return count, bytes
}

func forecastRegexList(m *meter, a []any) {
	if most := runtime.ToInt(a[2]); most < 0 || most > maxListLength {
		m.matchesOf(a[0], a[1])
	} else {
		_, _ = m.pattern(a[0], a[1])
	}
}

func forecastRegexReplace(m *meter, a []any) {
	count, bytes := m.matchesOf(a[0], a[1])
	withinProduct(count, len(textOf(a[2])))
	withinProduct(strings.Count(textOf(a[2]), "$"), bytes)
}

func (m *meter) callBuiltin(name string, arguments []any) (any, error) {
	if foresee := forecasts[name]; foresee != nil {
		foresee(m, arguments)
	}
	if replacement := steadyBuiltins[name]; replacement != nil {
		return replacement(arguments)
	}
	return callOriginal(name, arguments)
}

func callOriginal(name string, arguments []any) (any, error) {
	function := builtin.Builtins[builtin.Index[name]]
	if function.Func != nil {
		return function.Func(arguments...)
	}
	result, _, err := function.Safe(arguments...)
	return result, err
}

// guarded gives a function that makes its forecast first, if it has one. The last of a variadic function's
// arguments is a list.
func (m *meter) guarded(name string, function any) any {
	foresee := forecasts[strings.ToLower(strings.Replace(name, "sprig.must", "sprig.", 1))]
	if foresee == nil {
		return function
	}
	original := reflect.ValueOf(function)
	return reflect.MakeFunc(original.Type(), func(in []reflect.Value) []reflect.Value {
		arguments := make([]any, len(in))
		for i := range in {
			arguments[i] = in[i].Interface()
		}
		foresee(m, arguments)
		if original.Type().IsVariadic() {
			return original.CallSlice(in)
		}
		return original.Call(in)
	}).Interface()
}
