package expression

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/expr-lang/expr/vm/runtime"
)

// steadyBuiltins replace those of expr-lang that give Go's order of a map, or read the machine's time zone.
var steadyBuiltins = map[string]func(arguments []any) (any, error){
	"keys":   func(a []any) (any, error) { return inKeyOrder(a[0], func(key, _ any) any { return key }) },
	"values": func(a []any) (any, error) { return inKeyOrder(a[0], func(_, value any) any { return value }) },
	"toPairs": func(a []any) (any, error) {
		return inKeyOrder(a[0], func(key, value any) [2]any { return [2]any{key, value} })
	},
	"date":     parseDate,
	"timezone": func(a []any) (any, error) { return callOriginal("timezone", []any{zoneName(a[0].(string))}) },
}

func inKeyOrder[T any](object any, pick func(key, value any) T) ([]T, error) {
	reflected := reflect.ValueOf(object)
	if reflected.Kind() != reflect.Map {
		return nil, fmt.Errorf("expected a map, not %s", reflected.Kind())
	}
	var entries [][2]any
	for key, value := range reflected.Seq2() {
		entries = append(entries, [2]any{key.Interface(), value.Interface()})
	}
	slices.SortFunc(entries, compareEntries)
	picked := make([]T, len(entries))
	for i, entry := range entries {
		picked[i] = pick(entry[0], entry[1])
	}
	return picked, nil
}

// compareEntries puts numbers first, by size, and other keys by their text. groupBy can make a key of anything, so
// two may be alike in both.
func compareEntries(a, b [2]any) int {
	if order := compareKeys(a[0], b[0]); order != 0 {
		return order
	}
	return cmp.Compare(fmt.Sprintf("%T %v", a[0], a), fmt.Sprintf("%T %v", b[0], b))
}

func compareKeys(a, b any) int {
	switch {
	case isNumber(a) && isNumber(b):
		return cmp.Compare(runtime.ToFloat64(a), runtime.ToFloat64(b))
	case isNumber(a):
		return -1
	case isNumber(b):
		return 1
	}
	return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b))
}

// orderedFunction replaces those of sprig that give Go's order of a map.
func orderedFunction(name string) any {
	switch name {
	case "keys":
		return func(objects ...map[string]any) []string {
			keys := []string{}
			for _, object := range objects {
				keys = append(keys, slices.Sorted(maps.Keys(object))...)
			}
			return keys
		}
	case "values":
		return func(object map[string]any) (any, error) { return steadyBuiltins["values"]([]any{object}) }
	}
	return nil
}
