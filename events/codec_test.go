package events_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
)

var rewrite = flag.Bool("rewrite", false, "write today's encoding of each event into testdata")

// fill sets every field, so that each shows in the encoding.
func fill(v reflect.Value) {
	switch value := v.Addr().Interface().(type) {
	case *time.Time:
		*value = time.Date(2030, 1, 2, 3, 4, 5, 6000, time.UTC)
		return
	case *json.RawMessage:
		*value = []byte("{}")
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString("s")
	case reflect.Int, reflect.Int64:
		v.SetInt(1)
	case reflect.Float64:
		v.SetFloat(1.5)
	case reflect.Map:
		value := reflect.New(v.Type().Elem()).Elem()
		fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("k"), value)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	default:
		for _, field := range v.Fields() {
			if field.CanSet() {
				fill(field)
			}
		}
	}
}

// The file is the stored format. A change may add a line or a field to it, and nothing else.
func TestTheStoredFormatHasNotChanged(t *testing.T) {
	const path = "testdata/schema-1.txt"
	var format strings.Builder
	for _, empty := range events.All {
		filled := reflect.New(reflect.TypeOf(empty)).Elem()
		fill(filled)
		encoded, err := events.Encode(filled.Interface().(events.Event))
		require.NoError(t, err)
		assert.Equal(t, filled.Interface(), events.Decode(encoded))
		fmt.Fprintf(&format, "%s %s\n", encoded.Type, encoded.Payload)
	}
	if *rewrite {
		require.NoError(t, os.WriteFile(path, []byte(format.String()), 0o644))
	}
	stored, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, string(stored), format.String())
}

func TestWhatCannotBeDecodedIsUnreadable(t *testing.T) {
	for _, stored := range []events.Encoded{
		{Type: "FromTheFuture", Schema: 1, Payload: []byte("{}")},
		{Type: "PodLost", Schema: events.SchemaVersion + 1, Payload: []byte("{}")},
		{Type: "PodLost", Schema: 1, Payload: []byte(`{"node": 1}`)},
	} {
		assert.IsType(t, events.Unreadable{}, events.Decode(stored))
	}
}
