package upgrade

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/tests/harness"
)

// answer is what the release gave to a GET: one JSON value, or a stream of them.
type answer struct {
	Route  string
	Status int
	Values []any
}

func releasesAnswers(t *testing.T) (answers []answer) {
	for line := range strings.Lines(unpack(t, "answers.jsonl.gz")) {
		var next answer
		require.NoError(t, json.Unmarshal([]byte(line), &next))
		answers = append(answers, next)
	}
	require.NotEmpty(t, answers)
	return answers
}

func decodeValues(t *testing.T, text string) (values []any) {
	for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
		var value any
		require.NoError(t, decoder.Decode(&value), text)
		values = append(values, value)
	}
	return values
}

func compareAnswers(t *testing.T, server *harness.Server, answers []answer) {
	const mostShown = 40
	var found []string
	for _, was := range answers {
		response, body := server.Send(http.MethodGet, was.Route, "", "")
		if assert.Equal(t, was.Status, response.Status, "%s: %s", was.Route, body) {
			found = append(found, unexplained(was.Route, was.Values, decodeValues(t, body))...)
		}
	}
	if len(found) > 0 {
		shown := strings.Join(found[:min(len(found), mostShown)], "\n")
		t.Errorf("%d differences from the release are not listed in deliberate:\n%s", len(found), shown)
	}
}

// change is one value that differs. What one side lacks is nil.
type change struct {
	path    string
	was, is any
}

func changesIn(path string, was, is any) (changes []change) {
	wasMembers, isMembers := membersOf(was), membersOf(is)
	if wasMembers == nil || isMembers == nil || reflect.TypeOf(was) != reflect.TypeOf(is) {
		if reflect.DeepEqual(was, is) {
			return nil
		}
		return []change{{path, was, is}}
	}
	keys := maps.Clone(wasMembers)
	maps.Copy(keys, isMembers)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		changes = append(changes, changesIn(path+"."+key, wasMembers[key], isMembers[key])...)
	}
	return changes
}

// membersOf gives nil for what is neither an object nor a list.
func membersOf(value any) map[string]any {
	switch value := value.(type) {
	case map[string]any:
		return value
	case []any:
		members := map[string]any{}
		for i, member := range value {
			members[strconv.Itoa(i)] = member
		}
		return members
	}
	return nil
}

func unexplained(route string, was, is any) (found []string) {
	for _, change := range changesIn("", was, is) {
		if !slices.ContainsFunc(deliberate, func(d difference) bool { return d.covers(route, change) }) {
			found = append(found, fmt.Sprintf("%s %s: was %.200s, is %.200s", route, change.path, text(change.was), text(change.is)))
		}
	}
	return found
}

func text(value any) string {
	encoded, _ := json.Marshal(value) // It was JSON.
	return string(encoded)
}
