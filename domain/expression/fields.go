package expression

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// MapStrings copies value with every string in it, map keys included, passed through change. path is
// the value's place in its manifest.
func MapStrings[T any](value T, path *field.Path, change func(path *field.Path, text string) string) T {
	mapField(reflect.ValueOf(&value).Elem(), func() *field.Path { return path }, change)
	return value
}

// mapStrings changes v in place, after replacing whatever v shares with its original by a copy.
func mapStrings(v reflect.Value, path *field.Path, change func(*field.Path, string) string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(change(path, v.String()))
	case reflect.Pointer:
		copied := reflect.New(v.Type().Elem())
		copied.Elem().Set(v.Elem())
		mapField(copied.Elem(), func() *field.Path { return path }, change)
		v.Set(copied)
	case reflect.Struct:
		for i := range v.NumField() {
			mapField(v.Field(i), func() *field.Path { return childPath(path, v.Type().Field(i)) }, change)
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return
		}
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			mapField(v.Index(i), func() *field.Path { return path.Index(i) }, change)
		}
	case reflect.Map:
		mapEntries(v, path, change)
	}
}

// mapField skips what is empty, which most of a container is, before paying for its path.
func mapField(v reflect.Value, path func() *field.Path, change func(*field.Path, string) string) {
	if v.CanSet() && !v.IsZero() {
		mapStrings(v, path(), change)
	}
}

// mapEntries goes in key order, so that random functions draw the same values every time.
func mapEntries(v reflect.Value, path *field.Path, change func(*field.Path, string) string) {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
	copied := reflect.MakeMapWithSize(v.Type(), len(keys))
	for _, key := range keys {
		entryPath := path.Key(key.String())
		entry := reflect.New(v.Type().Elem()).Elem()
		entry.Set(v.MapIndex(key))
		mapField(entry, func() *field.Path { return entryPath }, change)
		copied.SetMapIndex(reflect.ValueOf(change(entryPath, key.String())).Convert(key.Type()), entry)
	}
	v.Set(copied)
}

func childPath(path *field.Path, member reflect.StructField) *field.Path {
	name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
	if name == "" {
		return path
	}
	return path.Child(name)
}

// FieldError is a tag that failed, with its place.
type FieldError struct {
	Path *field.Path
	Err  error
}

func (e *FieldError) Error() string { return e.Path.String() + ": " + e.Err.Error() }
func (e *FieldError) Unwrap() error { return e.Err }

// RenderFields copies value with the tags of each of its strings substituted.
func RenderFields[T any](scope *Scope, value T, path *field.Path, mode Mode) (T, error) {
	var first error
	rendered := MapStrings(value, path, func(path *field.Path, text string) string {
		text, err := scope.Render(text, mode)
		if err != nil && first == nil {
			first = &FieldError{Path: path, Err: err}
		}
		return text
	})
	return rendered, first
}

// EachTag calls visit for every tag in every string of value.
func EachTag[T any](value T, path *field.Path, visit func(*field.Path, Tag)) {
	MapStrings(value, path, func(path *field.Path, text string) string {
		for _, tag := range Tags(text) {
			visit(path, tag)
		}
		return text
	})
}
