package history_test

import (
	"encoding/json"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/history"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
	"github.com/wakeline/wakeline/replay"
)

var stream = events.Stream{UID: "uid", Kind: events.KindWorkflow, Namespace: "ns", Name: "w"}

func fold(all ...events.Event) *history.Workflow {
	w := history.New(stream)
	for i, event := range all {
		w.Apply(events.Record{Version: i + 1, Time: time.Unix(int64(i+1), 0), Event: event})
	}
	return w
}

func TestAnEventThatDoesNotFitIsAFaultAndOnlyTheEndIsHeededAfterIt(t *testing.T) {
	w := fold(
		events.WorkflowSubmitted{Outline: &events.Outline{}},
		events.PodRunning{Node: "nobody"},
		events.NodeStarted{Placement: events.Placement{Node: "w", ID: "w"}, Type: events.NodePod},
		events.WorkflowAbandoned{},
		events.WorkflowDeleted{},
	)
	const fault = `event 2 (PodRunning) does not fit the history: there is no node "nobody" with a pod`
	assert.Equal(t, fault, w.Halted)
	assert.Empty(t, w.Nodes)
	assert.Equal(t, events.Error, w.Phase)
	assert.False(t, w.Live)
}

func TestCommandsShowInTheManifestAndLeaveTheRestAsItIs(t *testing.T) {
	const submitted = `{"metadata":{"labels":{"a":"1"}},
		"spec":{"unknown":1.50,"arguments":{"parameters":[{"name":"p","valueFrom":{}},{"name":"q","default":2}]}}}`
	w := fold(
		events.WorkflowSubmitted{
			Manifest: []byte(submitted), Outline: &events.Outline{Labels: map[string]string{"a": "1"}},
		},
		events.WorkflowStarted{Labels: map[string]string{"b": "2"}},
		events.ShutdownRequested{Strategy: "Stop"},
		events.WorkflowFailed{},
		events.WorkflowRetried{Parameters: []events.Parameter{{Name: "p", Value: "new"}}},
		events.WorkflowSuspended{},
	)
	assert.Equal(t, `{"metadata":{"labels":{"a":"1","b":"2"}},"spec":{"arguments":{"parameters":`+
		`[{"name":"p","value":"new"},{"default":2,"name":"q"}]},"suspend":true,"unknown":1.50}}`,
		string(w.Definition.Manifest))
	assert.Equal(t, []events.Parameter{{Name: "p", Value: "new"}, {Name: "q", Value: "2"}}, w.Definition.Arguments())
}

// mischief makes values out of a few names and numbers, so that events often refer to one another, and wrongly.
type mischief struct {
	*rand.Rand
	texts []string
}

func newMischief(seed uint64) *mischief {
	return &mischief{rand.New(rand.NewPCG(seed, 0)), []string{
		"", "w", "a", "b", "w.a(0:x)", "exit", "child 'a' failed", "CreatePod",
		"Pod", "Steps", "StepGroup", "DAG", "TaskGroup", "Retry", "Container", "Failed",
	}}
}

var documents = []string{
	``, `null`, `7`, `{`, `[null]`, `{"spec":{"arguments":{"parameters":[null,{"name":3}]},"templates":[null]}}`,
	`{"spec":{"onExit":"a","templates":[{"name":"a","dag":{"tasks":[null,{"name":"a","depends":"a && b"}]}},
		{"name":"b","steps":[[null],[{"name":"b","inline":{},"hooks":{"a":null}}]]}]}}`,
	`{"a":{"name":"w","type":"Retry","phase":"Failed","children":["a","b","c"]},
		"b":{"name":"w(0).onExit","type":"DAG","phase":"Failed","boundaryID":"b","children":["a"]}}`,
}

func (m *mischief) fill(v reflect.Value) {
	if document, is := v.Addr().Interface().(*json.RawMessage); is {
		*document = []byte(documents[m.IntN(len(documents))])
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(m.texts[m.IntN(len(m.texts))])
	case reflect.Int:
		v.SetInt(int64(m.IntN(5) - 1))
	case reflect.Bool:
		v.SetBool(m.IntN(2) == 0)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		m.fill(v.Elem())
	case reflect.Slice:
		length := m.IntN(3)
		v.Set(reflect.MakeSlice(v.Type(), length, length))
		for i := range length {
			m.fill(v.Index(i))
		}
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		m.fill(key)
		m.fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() && m.IntN(2) == 0 {
				m.fill(field)
			}
		}
	default:
	}
}

// alter gives an event some other values.
func (m *mischief) alter(event events.Event) events.Event {
	changed := reflect.New(reflect.TypeOf(event)).Elem()
	changed.Set(reflect.ValueOf(event))
	m.fill(changed)
	return changed.Interface().(events.Event)
}

// foldAndRead goes on past every fault, so that later events meet whatever the earlier ones have left.
func foldAndRead(w *history.Workflow, all []events.Event) {
	for i, event := range all {
		w.Apply(events.Record{Version: i + 1, Time: time.Unix(int64(i+1), 0), Event: event})
		w.Fault = ""
	}
	for _, n := range slices.Concat(w.Nodes, w.EarlierNodes()) {
		_, _, _, _ = n.Needs(), n.Targets(), n.Blamed(3), n.TotalUsage()
		_, _, _, _, _ = n.ShortName(), n.StepName(), n.ItemValue(), n.TemplateRef(), n.Images()
	}
	_, _, _ = w.Definition.Arguments(), w.Definition.SpecLessValues(), w.Definition.MergedFrom()
}

func TestNoEventsMakeTheFoldPanic(t *testing.T) {
	for seed := range uint64(1000) {
		m := newMischief(seed)
		all := []events.Event{m.alter(events.WorkflowSubmitted{})}
		for range 100 {
			all = append(all, m.alter(events.NodeStarted{}), m.alter(events.All[m.IntN(len(events.All))]))
		}
		require.NotPanics(t, func() { foldAndRead(history.New(stream), all) }, "seed %d", seed)
	}
}

// exported gives the workflows' histories in the release's corpus.
func exported(t *testing.T) map[events.Stream][]events.Event {
	paths, err := filepath.Glob("../../tests/upgrade/testdata/86e170a/exports/*")
	require.NoError(t, err)
	histories := map[events.Stream][]events.Event{}
	for _, path := range paths {
		_, err := replay.ReadFile(path, func(file *replay.Reader) (bool, error) {
			return true, file.Each(func(entry projections.Entry) bool {
				if file.Stream.Kind == events.KindWorkflow {
					histories[file.Stream] = append(histories[file.Stream], entry.Record().Event)
				}
				return true
			})
		})
		require.NoError(t, err, path)
	}
	require.NotEmpty(t, histories)
	return histories
}

func TestNoDamageToARealHistoryMakesTheFoldPanic(t *testing.T) {
	for stream, whole := range exported(t) {
		for seed := range uint64(100) {
			m, damaged := newMischief(seed), slices.Clone(whole)
			for _, event := range whole {
				if started, is := event.(events.NodeStarted); is {
					m.texts = append(m.texts, started.Node, started.Step)
				}
			}
			for range 3 {
				a, b := m.IntN(len(damaged)), m.IntN(len(damaged))
				damaged[a], damaged[b] = m.alter(damaged[b]), damaged[a]
				damaged = slices.Insert(damaged, m.IntN(len(damaged)), damaged[b])
			}
			require.NotPanics(t, func() { foldAndRead(history.New(stream), damaged) }, "%s, seed %d", stream.Name, seed)
		}
	}
}
