package spec

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

// TimeLimits are a pod template's limits. Zero is no limit.
type TimeLimits struct {
	Timeout, Pending time.Duration
	ActiveSeconds    int
}

// TimeLimits reads the template's limits. A field that still holds a tag is passed over if allowTags is set.
func (t *Template) TimeLimits(path *field.Path, allowTags bool) (TimeLimits, Faults) {
	r := textReader{allowTags: allowTags}
	limits := TimeLimits{
		Timeout:       r.duration(t.Timeout, path.Child("timeout")),
		Pending:       r.duration(t.PendingTimeout, path.Child("pendingTimeout")),
		ActiveSeconds: r.count(t.ActiveDeadlineSeconds, path.Child("activeDeadlineSeconds"), -1),
	}
	if limits.ActiveSeconds == 0 {
		r.faults.add(path.Child("activeDeadlineSeconds"), "must be more than 0")
	}
	limits.ActiveSeconds = max(0, limits.ActiveSeconds)
	return limits, r.faults
}

// ParseDuration reads Go's syntax or bare seconds.
func ParseDuration(text string) (time.Duration, error) {
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 || duration > longestDuration {
		return 0, errors.New("is not a duration such as 30s, 5m or 1h30m")
	}
	return duration, nil
}

// textReader reads the numbers and durations that a manifest keeps as text, so that they can hold tags.
type textReader struct {
	allowTags bool
	faults    Faults
}

func (r *textReader) skips(text string) bool {
	return text == "" || (r.allowTags && expression.HasTags(text))
}

func (r *textReader) duration(text string, path *field.Path) time.Duration {
	if r.skips(text) {
		return 0
	}
	duration, err := ParseDuration(text)
	if err != nil {
		r.faults.add(path, "%q %v", expression.Abbreviate(text), err)
	}
	return duration
}

func (r *textReader) integer(value *intstr.IntOrString, path *field.Path, unset int) int {
	if value == nil || (value.StrVal != "" && r.skips(value.StrVal)) {
		return unset
	}
	number, err := strconv.Atoi(value.String())
	if err != nil {
		r.faults.add(path, "%q is not a whole number", expression.Abbreviate(value.String()))
		return unset
	}
	return number
}

func (r *textReader) count(value *intstr.IntOrString, path *field.Path, unset int) int {
	if value != nil && strings.HasPrefix(value.String(), "-") {
		r.faults.add(path, "must not be negative")
		return unset
	}
	return r.integer(value, path, unset)
}

// ScaleAmount reads a budget's number or percentage of pods. It rounds up, as Kubernetes does.
func ScaleAmount(amount *intstr.IntOrString, pods int) (int, error) {
	parsed := intstr.Parse(amount.String())
	scaled, err := intstr.GetScaledValueFromIntOrPercent(&parsed, pods, true)
	ofHundred, _ := intstr.GetScaledValueFromIntOrPercent(&parsed, 100, true)
	if err != nil || ofHundred < 0 || (parsed.Type == intstr.String && ofHundred > 100) {
		return 0, fmt.Errorf("%q is not a number of pods or a percentage", expression.Abbreviate(amount.String()))
	}
	return scaled, nil
}
