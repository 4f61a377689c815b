package expression_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/domain/binding"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/spec"
)

// places are where a manifest can hold an expression. Each has a file in testdata/texts.
type places struct {
	variables map[string]any
	document  string
}

func readTexts(t *testing.T, name string) string {
	content, err := os.ReadFile("testdata/texts/" + name)
	require.NoError(t, err)
	return string(content)
}

func (p places) scope() *expression.Scope {
	var pairs []any
	for name, value := range p.variables {
		pairs = append(pairs, name, value)
	}
	s := scope(pairs...)
	s.Now = s.Now.Local()
	return s
}

func (p places) tag(source string) (string, error) {
	return p.scope().Render("{{="+source+" }}", expression.Strict)
}

func (p places) path(source string) (string, error) {
	return scope("document", p.document, "path", source).Render("{{=jsonpath(document, path)}}", expression.Strict)
}

func (p places) when(source string) (string, error) {
	text, err := p.scope().Render(source, expression.Strict)
	if err != nil {
		return "", err
	}
	truth, err := expression.When(text)
	return strconv.FormatBool(truth), err
}

func (p places) condition(source string) (string, error) {
	truth, err := p.scope().EvaluateBool(source)
	return strconv.FormatBool(truth), err
}

func (p places) output(source string) (string, error) {
	value, err := p.scope().Evaluate(source)
	if value == nil {
		return "", errors.Join(err, expression.ErrAbsent)
	}
	return fmt.Sprint(value), err
}

func (p places) event(source string) (string, error) {
	event, err := binding.ReadEvent("default", "", nil, []byte(p.document))
	if err != nil {
		return "", err
	}
	var stored spec.WorkflowEventBinding
	manifest := fmt.Sprintf(`{"spec": {"event": {"selector": "true"}, "submit": {"workflowTemplateRef": {"name": "a"},
		"arguments": {"parameters": [{"name": "a", "valueFrom": {"event": %q}}]}}}}`, source)
	if err := json.Unmarshal([]byte(manifest), &stored); err != nil {
		return "", err
	}
	workflow, err := binding.Workflow(&stored, event, time.Time{}, "seed")
	if err != nil {
		return "", err
	}
	return *workflow.Spec.Arguments.Parameters[0].Value, nil
}

func readPlaces(t *testing.T) map[string]func(string) (string, error) {
	p := places{document: readTexts(t, "document.json")}
	require.NoError(t, json.Unmarshal([]byte(readTexts(t, "variables.json")), &p.variables))
	return map[string]func(string) (string, error){
		"tag": p.tag, "path": p.path, "when": p.when, "condition": p.condition, "output": p.output, "event": p.event,
	}
}

// A line is `SOURCE => TEXT` or `SOURCE => error`. The text is Argo v4.1.2's, unless a comment above says otherwise.
// It must be the same every time, and in whatever zone the machine is.
func TestExpressionsGiveTheseTexts(t *testing.T) {
	local := time.Local
	t.Cleanup(func() { time.Local = local })
	for _, zone := range []string{"UTC", "Europe/Zurich", "America/New_York", "Asia/Kolkata"} {
		var err error
		time.Local, err = time.LoadLocation(zone)
		require.NoError(t, err)
		for place, evaluate := range readPlaces(t) {
			for line := range strings.Lines(readTexts(t, place+".txt")) {
				if strings.HasPrefix(line, "# ") {
					continue
				}
				source, quoted, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " => ")
				got, err := evaluate(source)
				if quoted == "error" {
					assert.Error(t, err, "%s %s gave %s", place, source, got)
					continue
				}
				assert.NoError(t, err, "%s %s", place, source)
				want, err := strconv.Unquote(quoted)
				require.NoError(t, err, line)
				assert.Equal(t, want, got, "%s %s in %s", place, source, zone)
			}
		}
	}
}
