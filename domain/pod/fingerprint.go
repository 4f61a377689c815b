package pod

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"unicode/utf8"

	"github.com/wakeline/wakeline/events"
)

const annotationInputs = "wakeline.io/inputs"

// Fingerprint stands for a step's inputs, and is empty if it has none. A pod carries it, since a database that has
// lost commits may come to the same pod's name with other values.
func Fingerprint(parameters []events.Parameter, artifacts []events.Artifact) string {
	if len(parameters)+len(artifacts) == 0 {
		return ""
	}
	var texts []string
	for _, parameter := range parameters {
		texts = append(texts, parameter.Name, parameter.Value)
	}
	for _, artifact := range artifacts {
		texts = append(texts, artifact.Name, artifact.Key())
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
