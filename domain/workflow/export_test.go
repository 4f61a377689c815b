package workflow

import (
	"regexp"
	"testing"
)

// These change one of today's rules until the test ends.

func TreatNoErrorAsTransient(t *testing.T) { replace(t, &transientMessage, regexp.MustCompile(`^$`)) }

func IgnoreProgress(t *testing.T) { replace(t, &progressText, regexp.MustCompile(`^(-)/(-)$`)) }

// RetryRefusedPods has a pod's refusal be a failure like any other.
func RetryRefusedPods(t *testing.T) {
	rulesByKind[EffectCreatePod] = struct{ effectRule }{createPod{}}
	t.Cleanup(func() { rulesByKind[EffectCreatePod] = createPod{} })
}

func replace[T any](t *testing.T, rule *T, changed T) {
	was := *rule
	*rule = changed
	t.Cleanup(func() { *rule = was })
}
