package transcript

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyTimesAndGeneratedNamesMayDiffer(t *testing.T) {
	const shown = "job-x7k2q Succeeded 1.2s\n...\nrows: 42\n"
	for printed, matches := range map[string]bool{
		"job-bcdfg   Succeeded  310ms\nrows: 42\n":       true,
		"job-bcdfg Succeeded 1m 2s\nother\n\nrows: 42\n": true,
		"job-bcdfg Failed 1.2s\nrows: 42\n":              false,
		"job-bcdfg Succeeded 1.2s\nrows: 41\n":           false,
		"job-bcdfg Succeeded 1.2s\nrows: 42\nan error\n": false,
		"": false,
	} {
		assert.Equal(t, matches, Matches(shown, printed), printed)
	}
}
