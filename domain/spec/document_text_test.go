package spec_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/spec"
)

func TestAnyTextComesBackFromTheEditorAsItWas(t *testing.T) {
	pieces := []string{"\n", "\n", "\r\n", " ", "  ", "\t", "a", "#", ": ", "- ", "1.10", "null", "yes", "<<", "é", "\x00", "\u2028", "{{x}}", `"`, "'", "|"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5_000 {
		var text strings.Builder
		for range random.IntN(6) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		want := map[string][]map[string]string{"list": {{"value": text.String(), text.String(): "key"}}}
		encoded, err := json.Marshal(want)
		require.NoError(t, err)
		document, err := spec.ReadJSON(encoded)
		require.NoError(t, err)
		written, err := document.YAML()
		require.NoError(t, err)

		documents, err := spec.ReadDocuments([]byte(written))
		require.NoError(t, err, written)
		var got map[string][]map[string]string
		require.Empty(t, documents[0].Decode(&got), written)
		require.Equal(t, want, got, written)
	}
}

func TestAFaultIsFoundAtItsFieldOrTheNearestAroundIt(t *testing.T) {
	documents, err := spec.ReadDocuments([]byte(`kind: Workflow
metadata:
  annotations:
    a.b/c: value
spec:
  template: former
  templates:
  - name: first
  - name: second
    steps:
    - - name: step
`))
	require.NoError(t, err)
	for path, line := range map[string]int{
		"": 1, "kind": 1, "metadata.annotations[a.b/c]": 4, "metadata.name": 2, "spec.templates": 7, "spec.templates[1].name": 9,
		"spec.templates[1].steps[0][0].template": 11, "spec.templates[7]": 7,
	} {
		assert.Equal(t, line, documents[0].Line(path), path)
	}
}
