package pages

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/projections"
)

func TestDurations(t *testing.T) {
	for given, wanted := range map[string]string{
		"-1s": "0s", "12ms": "12ms", "1s": "1s", "9.99s": "9.9s", "59.9s": "59s", "1m": "1m", "10m30s": "10m 30s",
		"1h10m5s": "1h 10m", "50h": "2d 2h",
	} {
		d, _ := time.ParseDuration(given)
		assert.Equal(t, wanted, duration(d))
	}
}

func TestCuttingCountsCharacters(t *testing.T) {
	assert.Equal(t, []string{"día", "dí…", "…"}, []string{cut(3, "día"), cut(3, "días"), cut(0, "d")})
}

func TestScalesAreRound(t *testing.T) {
	assert.Equal(t, []float64{2, 4, 10, 20, 600}, []float64{
		roundCount(0), roundCount(3), roundCount(10), roundCount(11), roundCount(401),
	})
	assert.Equal(t, []time.Duration{15 * time.Second, time.Hour, 48 * time.Hour}, []time.Duration{
		roundStep(11 * time.Second), roundStep(31 * time.Minute), roundStep(30 * time.Hour),
	})
}

func TestAnAddressKeepsItsBaseAndItsOtherValues(t *testing.T) {
	a := Address{Base: "/base", Path: "/workflows", Query: url.Values{"name": {"a&b"}, "page": {"9"}}}
	assert.Equal(t, "/base/workflows?name=a%26b&phase=Failed", a.With("phase", "Failed", "page", ""))
	page, pager := paged(a, "page", []int{1, 2, 3, 4, 5}, 2)
	assert.Equal(t, []int{5}, page, "a page past the end is the last")
	assert.Equal(t, Pager{From: 5, To: 5, Total: 5, Earlier: "/base/workflows?name=a%26b&page=1"}, pager)
}

func TestAParameterGetsTheInputThatFits(t *testing.T) {
	for _, c := range []struct {
		given  spec.Parameter
		wanted Input
	}{
		{spec.Parameter{}, Input{Type: "textarea", HasNoDefault: true, Always: true}},
		{spec.Parameter{Value: new("")}, Input{Type: "textarea"}},
		{spec.Parameter{Default: new("a\nb")}, Input{Type: "textarea", Value: "a\nb"}},
		{spec.Parameter{Enum: []string{"a"}}, Input{Type: "textarea", Choices: []string{"", "a"}, Required: true, HasNoDefault: true, Always: true}},
		{
			spec.Parameter{Default: new("unused"), ValueFrom: &spec.ValueFrom{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{}}},
			Input{Type: "textarea", Help: "Left empty, it is read from its ConfigMap."},
		},
		{spec.Parameter{Value: new("a"), Enum: []string{"{{b}}"}}, Input{Type: "textarea", Value: "a"}},
	} {
		assert.Equal(t, c.wanted, inputOf(c.given))
	}
}

func TestDifferencesHaveTheirContext(t *testing.T) {
	assert.Equal(
		t, []DiffLine{{"", "- b"}, {"", "- c"}, {"", "- d"}, {"removed", "- e"}, {"added", "- f"}},
		diffLinesOf(projections.DiffAsYAML([]byte(`["a","b","c","d","e"]`), []byte(`["a","b","c","d","f"]`))),
	)
}
