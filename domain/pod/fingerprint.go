package pod

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/wakeline/wakeline/events"
)

const annotationInputs = "wakeline.io/inputs"

// Fingerprint stands for a step's inputs and the changing variables that it reads, and is empty if it has neither. A
// pod carries it, since a database that has lost commits may come to the same pod's name with other values.
func Fingerprint(parameters []events.Parameter, artifacts []events.Artifact, globals events.Globals) string {
	if len(parameters)+len(artifacts) == 0 && globals == nil {
		return ""
	}
	var texts []string
	for _, parameter := range parameters {
		texts = append(texts, parameter.Name, parameter.Value)
	}
	for _, artifact := range artifacts {
		texts = append(texts, artifact.Name, artifact.Key())
	}
	for _, name := range slices.Sorted(maps.Keys(globals)) {
		if name != "workflow.failures" { // The times in it differ whenever the same failures are recorded again.
			texts = append(texts, name, globals[name])
		}
	}
	sum := sha256.New()
	for _, text := range texts {
		if !utf8.ValidString(text) {
			text = string([]rune(text)) // So it reads once it has been stored.
		}
		fmt.Fprintf(sum, "%d:%s", len(text), text)
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}
