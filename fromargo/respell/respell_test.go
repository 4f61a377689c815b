package respell_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/wakeline/wakeline/fromargo/respell"
)

// cases are those of testdata/cases.txt: "=== NAME", a file, "==>", and what it becomes.
func cases(t *testing.T) map[string][2]string {
	content, err := os.ReadFile("testdata/cases.txt")
	require.NoError(t, err)
	all := map[string][2]string{}
	for _, text := range strings.Split("\n"+string(content), "\n=== ")[1:] {
		name, files, _ := strings.Cut(text, "\n")
		before, after, _ := strings.Cut(files, "==>\n")
		all[name] = [2]string{before, strings.TrimRight(after, "\n") + "\n"}
	}
	return all
}

func TestOnlyTheFormerFieldsChange(t *testing.T) {
	inUTF16 := func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	forms := map[string]func(string) string{
		"plain":         func(text string) string { return text },
		"CRLF and BOM":  func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"no last break": func(text string) string { return strings.TrimSuffix(text, "\n") },
		"UTF-16":        inUTF16,
	}
	for name, files := range cases(t) {
		for form, written := range forms {
			t.Run(name+"/"+form, func(t *testing.T) {
				fixed, changes, err := respell.File("f", []byte(written(files[0])))
				require.NoError(t, err)
				require.Equal(t, written(files[1]), string(fixed))
				require.NotEmpty(t, changes)

				again, left, err := respell.File("f", fixed)
				require.NoError(t, err)
				assert.Equal(t, fixed, again)
				assert.Equal(t, strings.HasPrefix(name, "by hand"), len(left) > 0, "%v", left)
			})
		}
	}
}

func TestEachChangeIsNamed(t *testing.T) {
	_, changes, err := respell.File("f", []byte(`kind: CronWorkflow
spec: {schedule: "@daily", schedules: ["@hourly"], workflowSpec: {podPriority: 1}}
---
kind: Workflow
spec: {ttlSecondsAfterFinished: 5}
`))
	require.NoError(t, err)
	assert.ElementsMatch(t, []respell.Change{
		{Place: "f, document 1", Path: "spec.schedule", Now: "schedules", ByHand: true},
		{Place: "f, document 1", Path: "spec.workflowSpec.podPriority"},
		{Place: "f, document 2", Path: "spec.ttlSecondsAfterFinished", Now: "ttlStrategy.secondsAfterCompletion"},
	}, changes)
}
