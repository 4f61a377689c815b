package spec

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryFieldHasItsMeaningAndEveryMeaningItsField(t *testing.T) {
	fields, seen := map[string]bool{}, map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(t reflect.Type) {
		for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind()) {
			t = t.Elem()
		}
		if t.Kind() != reflect.Struct || seen[t] || strings.HasPrefix(definitionName(t), KubernetesPrefix) {
			return
		}
		seen[t] = true
		for field, index := range fieldsOf(t) {
			key, member := meaningKey(t, field), t.FieldByIndex(index).Type
			if describeUnread(member) == nil && !strings.HasPrefix(key, KubernetesPrefix) {
				fields[key] = true
			}
			visit(member)
		}
	}
	for _, kind := range Kinds {
		visit(reflect.TypeOf(valueOfKind(kind)))
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(fields)), slices.Collect(maps.Keys(fieldMeanings())), "see fields.txt")
}
