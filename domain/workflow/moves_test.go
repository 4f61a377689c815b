package workflow

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// storedFields gives the JSON members of a struct, but not those of the events' own types, which pin themselves.
func storedFields(t *testing.T, of reflect.Type) (names []string) {
	for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct || !strings.Contains(of.PkgPath(), "/domain/") {
		return nil
	}
	for field := range of.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		inner := storedFields(t, field.Type)
		switch {
		case field.Anonymous:
			names = append(names, inner...)
		case !field.IsExported() || name == "-":
		case len(inner) > 0:
			names = append(names, fmt.Sprintf("%s(%s)", name, strings.Join(inner, " ")))
		default:
			assert.NotEmpty(t, name, "%s.%s is stored, and needs a json tag", of, field.Name)
			names = append(names, name)
		}
	}
	return names
}

// Histories hold these names for good. A change may add a move or a field, and nothing else.
func TestTheStoredFormOfMovesIsPinned(t *testing.T) {
	var got strings.Builder
	for _, name := range slices.Sorted(maps.Keys(moveTypes)) {
		fields := storedFields(t, reflect.TypeOf(moveTypes[name]))
		fmt.Fprintln(&got, strings.Join(slices.Insert(fields, 0, name), " "))
	}
	want, err := os.ReadFile("testdata/moves.format")
	require.NoError(t, err)
	assert.Equal(t, string(want), got.String())
}
