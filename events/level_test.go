package events_test

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/events/eventstest"
)

// lastReleased is the highest level that a release has had. Each up to it is frozen in testdata/level-N.txt, which is
// that release's schema-1.txt.
const lastReleased events.Level = 1

// addPaths notes every member of a JSON value, as in NodeStarted.inputs.name.
func addPaths(paths map[string]bool, path string, value any) {
	paths[path] = true
	switch value := value.(type) {
	case []any:
		addPaths(paths, path, value[0])
	case map[string]any:
		for key, member := range value {
			addPaths(paths, path+"."+key, member)
		}
	}
}

// releasedLevels gives the level that first had each path.
func releasedLevels(t *testing.T) map[string]events.Level {
	levels := map[string]events.Level{}
	for level := lastReleased; level > 0; level-- {
		frozen, err := os.ReadFile(fmt.Sprintf("testdata/level-%d.txt", level))
		require.NoError(t, err)
		paths := map[string]bool{}
		for line := range strings.Lines(string(frozen)) {
			name, payload, _ := strings.Cut(line, " ")
			var value any
			require.NoError(t, json.Unmarshal([]byte(payload), &value))
			addPaths(paths, name, value)
		}
		for path := range paths {
			levels[path] = level
		}
	}
	return levels
}

// declarations are the levels that the types' tags give to paths.
type declarations struct {
	t      *testing.T
	levels map[string]events.Level
}

func (d declarations) tagOf(field reflect.StructField) events.Level {
	tag, tagged := field.Tag.Lookup("level")
	if !tagged {
		return 0
	}
	level, err := strconv.Atoi(tag)
	require.NoError(d.t, err, field.Name)
	return events.Level(level)
}

func (d declarations) add(path string, of reflect.Type, level events.Level) {
	d.levels[path] = level
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice:
		d.add(path, of.Elem(), level)
	case reflect.Map:
		d.add(path+".k", of.Elem(), level)
	case reflect.Struct:
		d.addFields(path, of, level)
	default:
	}
}

func (d declarations) addFields(path string, of reflect.Type, holder events.Level) {
	for field := range of.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		level := max(holder, d.tagOf(field))
		switch {
		case field.Anonymous && name == "":
			assert.Equal(d.t, holder, level, "%s: tag the fields of %s, and not the whole", path, field.Name)
			d.addFields(path, field.Type, level)
		case field.IsExported() && name != "-":
			omitted := strings.Contains(options, "omitzero") ||
				strings.Contains(options, "omitempty") && field.Type.Kind() != reflect.Struct
			assert.True(d.t, level == holder || omitted, "%s.%s must be left out when it is not set", path, name)
			d.add(path+"."+name, field.Type, level)
		}
	}
}

func TestEveryEventAndFieldHasItsLevel(t *testing.T) {
	declared := declarations{t, map[string]events.Level{}}
	for _, event := range events.All {
		declared.add(events.Name(event), reflect.TypeOf(event), events.LevelOf(event))
	}
	released := releasedLevels(t)
	for path, level := range released {
		assert.Equal(t, level, declared.levels[path], "%s has been released, and must stay as it is", path)
	}
	var untagged []string
	for path, level := range declared.levels {
		if released[path] == 0 && (level <= lastReleased || level > events.Latest) {
			untagged = append(untagged, path)
		}
	}
	const advice = "tag each new field, and a new event's fact, with `level:\"%d\"`, which must be events.Latest"
	assert.Empty(t, untagged, advice, lastReleased+1)
}

func TestAnEventIsOfTheHighestLevelThatItUses(t *testing.T) {
	tagged := []events.Parameter{{Name: "a"}, {Name: "b", Tags: []events.Span{{To: 1}}}}
	for want, examples := range map[events.Level][]events.Event{
		1: {events.WorkflowResumed{}, events.NodeStarted{Inputs: tagged[:1]}, eventstest.WorkflowSuspended{}},
		2: {
			events.NodeWarned{}, events.NodeStarted{Inputs: tagged}, events.NodeAdmitted{Globals: events.Globals{}},
			events.NodeSucceeded{NodeEnd: events.NodeEnd{Outputs: events.Outputs{Parameters: tagged}}},
		},
		eventstest.NextLevel: {eventstest.Foretold{}, eventstest.WorkflowSuspended{Reason: "why"}},
	} {
		for _, event := range examples {
			assert.Equal(t, want, events.LevelOf(event), "%#v", event)
		}
	}
}

func TestWhatIsNewerIsToldFromWhatIsDamaged(t *testing.T) {
	for name, example := range map[string]struct {
		eventType, payload string
		schema             int
		newer              bool
	}{
		"an event":       {"Foretold", `{}`, 1, true},
		"a field":        {"PodLost", `{"node":"a","zone":"b"}`, 1, true},
		"an inner field": {"NodeStarted", `{"inputs":[{"x":1}]}`, 1, true},
		"a schema":       {"PodLost", `{}`, 2, true},
		"damage":         {"PodLost", `{"node":1}`, 1, false},
	} {
		stored := events.Encoded{Type: example.eventType, Schema: example.schema, Payload: []byte(example.payload)}
		decoded := events.Decode(stored)
		require.IsType(t, events.Unreadable{}, decoded, name)
		assert.Equal(t, example.newer, decoded.(events.Unreadable).Newer, name)
	}
}

// BenchmarkDecode has json.Unmarshal beside it, which would drop the fields that it does not know.
func BenchmarkDecode(b *testing.B) {
	place := events.Placement{Node: "etl.load(7:orders)", ID: "etl-1234567890", Parent: "etl.load", Template: "load"}
	inputs := []events.Parameter{{Name: "table", Value: "orders"}}
	stored, err := events.Encode(events.NodeStarted{Placement: place, Type: events.NodePod, Inputs: inputs, Pod: "etl-1"})
	require.NoError(b, err)
	b.Run("strict", func(b *testing.B) {
		for b.Loop() {
			events.Decode(stored)
		}
	})
	b.Run("lenient", func(b *testing.B) {
		for b.Loop() {
			target := reflect.New(reflect.TypeFor[events.NodeStarted]())
			_ = json.Unmarshal(stored.Payload, target.Interface())
			_ = target.Elem().Interface()
		}
	})
}
