package replay

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// The histories in testdata are real runs, each with the status that the release which ran it served. They are
// never rewritten: a change that fails these tests breaks what users have stored.

func recordedFiles(t *testing.T) []string {
	paths, err := filepath.Glob("testdata/*/*" + Extension)
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return paths
}

func TestRecordedHistoriesFoldToTheirStatus(t *testing.T) {
	for _, path := range recordedFiles(t) {
		run, err := ReadFile(path, func(r *Reader) (*projections.Run, error) { return r.Fold(projections.Moment{}) })
		require.NoError(t, err)
		served, err := os.ReadFile(strings.TrimSuffix(path, Extension) + ".status.json")
		require.NoError(t, err)
		for _, change := range projections.DiffJSON(json.RawMessage(served), projections.StatusOf(run.Workflow)) {
			// A later release may show more.
			assert.Nil(t, change.A, "%s: %s", path, change.Path)
		}
	}
}

func TestAStatusShowsWhatArtifactGCHasDone(t *testing.T) {
	run, err := ReadFile("testdata/features/artifacts"+Extension, func(r *Reader) (*projections.Run, error) { return r.Fold(projections.Moment{}) })
	require.NoError(t, err)
	assert.Equal(t, &projections.ArtifactGCStatus{
		StrategiesProcessed: map[string]bool{"OnWorkflowCompletion": true},
		PodsRecouped:        map[string]bool{"artifacts-49pwt-artgc-9f192-0": true},
	}, projections.StatusOf(run.Workflow).ArtifactGCStatus)
}

func TestTheReleasesHistoriesAreOnlyFolded(t *testing.T) {
	for _, path := range recordedFiles(t) {
		verdict, err := ReadFile(path, (*Reader).Check)
		require.NoError(t, err)
		shown, _ := json.Marshal(verdict.Difference)
		assert.Nil(t, verdict.Difference, "%s: %s", path, shown)
		assert.Equal(t, verdict.Events, verdict.Folded, path)
	}
}

// recorded gives one of the exports that the release made.
func recorded(t *testing.T, name string) string {
	text, err := os.ReadFile("../tests/upgrade/testdata/86e170a/exports/" + name + Extension)
	require.NoError(t, err)
	return string(text)
}

func check(text string) (Verdict, error) {
	reader, err := NewReader(strings.NewReader(text))
	if err != nil {
		return Verdict{}, err
	}
	return reader.Check()
}

// rewritten numbers the events anew after an edit.
func rewritten(t *testing.T, text string, edit func([]projections.Entry) []projections.Entry) string {
	reader, err := NewReader(strings.NewReader(text))
	require.NoError(t, err)
	var entries []projections.Entry
	require.NoError(t, reader.Each(func(entry projections.Entry) bool {
		entries = append(entries, entry)
		return true
	}))
	var file bytes.Buffer
	writer := NewWriter(&file, reader.Stream)
	for i, entry := range edit(entries) {
		entry.Version = i + 1
		writer.Add(entry)
	}
	require.NoError(t, writer.Close())
	return file.String()
}

func indexOf(t *testing.T, entries []projections.Entry, eventType, holding string) int {
	at := slices.IndexFunc(entries, func(e projections.Entry) bool {
		return e.Type == eventType && bytes.Contains(e.Data, []byte(holding))
	})
	require.GreaterOrEqual(t, at, 0, "no %s has %s", eventType, holding)
	return at
}

func differenceAfter(t *testing.T, text string, edit func([]projections.Entry) []projections.Entry) *Difference {
	verdict, err := check(rewritten(t, text, edit))
	require.NoError(t, err)
	require.NotNil(t, verdict.Difference)
	return verdict.Difference
}

func TestAHistoryOfTheReleasesThatFoldsToAnotherResultIsShown(t *testing.T) {
	text := recorded(t, "lookups")
	for want, edit := range map[string]func([]projections.Entry) []projections.Entry{
		"the events before it do not fold to the phase Succeeded": func(entries []projections.Entry) []projections.Entry {
			entries[indexOf(t, entries, "WorkflowErrored", "")].Type = "WorkflowSucceeded"
			return entries
		},
		"does not fit the history": func(entries []projections.Entry) []projections.Entry {
			at := indexOf(t, entries, "NodeStarted", "")
			return slices.Delete(entries, at, at+1)
		},
		"FromTheFuture cannot be read: it was written by a newer release": func(entries []projections.Entry) []projections.Entry {
			entries[4].Type = "FromTheFuture"
			return entries
		},
		"the history does not begin with WorkflowSubmitted": func(entries []projections.Entry) []projections.Entry {
			return entries[1:]
		},
	} {
		assert.Contains(t, differenceAfter(t, text, edit).Problem, want)
	}
}

func TestAFileThatIsNotWholeIsRefused(t *testing.T) {
	text := recorded(t, "stopped")
	lines := strings.SplitAfter(text, "\n")
	for want, broken := range map[string]string{
		"not a history":                 "kind: Workflow\n",
		"formatVersion is 3":            strings.Replace(text, `"formatVersion":1`, `"formatVersion":3`, 1),
		"not of a Workflow":             strings.Replace(text, `"kind":"Workflow"`, `"kind":"Lock"`, 1),
		"cut short after event 3":       strings.Join(lines[:4], ""),
		"line 5: unexpected end":        strings.Join(lines[:4], "") + lines[4][:20],
		"expected event 3, and found 4": strings.Join(slices.Delete(slices.Clone(lines), 3, 4), ""),
		"it has 3 events":               strings.Join(lines[:4], "") + lines[len(lines)-2],
		"it has no events":              lines[0] + `{"events":0}`,
		"a file holds one":              text + text,
	} {
		_, err := check(broken)
		assert.ErrorContains(t, err, want)
	}
}

func TestAFileNameStaysInItsFolder(t *testing.T) {
	reader := Reader{Stream: events.Stream{Namespace: "..", Name: "/../../a", UID: "b"}}
	assert.Equal(t, reader.FileName(), filepath.Base(reader.FileName()))
}
