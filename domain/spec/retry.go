package spec

import (
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

// RetryStrategy says when a failed node is tried again.
type RetryStrategy struct {
	Limit       *intstr.IntOrString `json:"limit,omitempty"`
	RetryPolicy string              `json:"retryPolicy,omitempty"`
	Expression  string              `json:"expression,omitempty"`
	Backoff     *Backoff            `json:"backoff,omitempty"`
	Affinity    *RetryAffinity      `json:"affinity,omitempty"`
}

// Backoff is the wait between attempts.
type Backoff struct {
	Duration    string              `json:"duration,omitempty"`
	Factor      *intstr.IntOrString `json:"factor,omitempty"`
	Cap         string              `json:"cap,omitempty"`
	MaxDuration string              `json:"maxDuration,omitempty"`
}

// RetryAffinity keeps an attempt away from the machines of those before it.
type RetryAffinity struct {
	NodeAntiAffinity *struct{} `json:"nodeAntiAffinity,omitempty"`
}

// The values of RetryStrategy.RetryPolicy.
const (
	RetryAlways           = "Always"
	RetryOnFailure        = "OnFailure"
	RetryOnError          = "OnError"
	RetryOnTransientError = "OnTransientError"
)

// RetryRules is a RetryStrategy with its text read and its defaults filled in.
type RetryRules struct {
	// Limit counts the attempts after the first.
	Limit            int
	Policy           string
	Expression       string
	Wait             time.Duration
	Factor           int
	Cap              time.Duration
	MaxDuration      time.Duration
	AvoidFailedHosts bool
}

// Rules reads the strategy. A field that still holds a tag is passed over if allowTags is set.
func (s *RetryStrategy) Rules(path *field.Path, allowTags bool) (RetryRules, Faults) {
	r := textReader{allowTags: allowTags}
	rules := RetryRules{
		Limit:            r.count(s.Limit, path.Child("limit"), math.MaxInt),
		Policy:           s.RetryPolicy,
		Expression:       s.Expression,
		AvoidFailedHosts: s.Affinity != nil && s.Affinity.NodeAntiAffinity != nil,
	}
	policies := []string{RetryAlways, RetryOnFailure, RetryOnError, RetryOnTransientError}
	switch {
	case s.RetryPolicy == "" && s.Expression != "":
		rules.Policy = RetryAlways
	case s.RetryPolicy == "":
		rules.Policy = RetryOnFailure
	case !r.skips(s.RetryPolicy) && !slices.Contains(policies, s.RetryPolicy):
		r.faults.addChoice(path.Child("retryPolicy"), s.RetryPolicy, policies...)
	}
	if !r.skips(s.Expression) {
		r.faults.addError(path.Child("expression"), expression.Check(s.Expression))
	}
	if backoff, path := s.Backoff, path.Child("backoff"); backoff != nil {
		rules.Wait = r.duration(backoff.Duration, path.Child("duration"))
		rules.Factor = max(1, r.count(backoff.Factor, path.Child("factor"), 1))
		rules.Cap = r.duration(backoff.Cap, path.Child("cap"))
		rules.MaxDuration = r.duration(backoff.MaxDuration, path.Child("maxDuration"))
	}
	return rules, r.faults
}

// longestDuration keeps times far from overflow.
const longestDuration = 100 * 365 * 24 * time.Hour

// Backoff is the wait after the given number of failed attempts.
func (r RetryRules) Backoff(failures int) time.Duration {
	if r.Wait == 0 {
		return 0
	}
	longest := longestDuration
	if r.Cap > 0 {
		longest = r.Cap
	}
	return time.Duration(min(float64(r.Wait)*math.Pow(float64(r.Factor), float64(failures-1)), float64(longest)))
}

// MemberRules is MemberRetries with its text read. Retries counts the runs after the first.
type MemberRules struct {
	Retries int
	Wait    time.Duration
}

// Rules reads the strategy. A field that still holds a tag is passed over if allowTags is set.
func (s *MemberRetries) Rules(path *field.Path, allowTags bool) (MemberRules, Faults) {
	r := textReader{allowTags: allowTags}
	if s.Retries == nil {
		r.faults.add(path.Child("retries"), "is required")
	}
	rules := MemberRules{
		Retries: r.count(s.Retries, path.Child("retries"), 0),
		Wait:    r.duration(s.Duration, path.Child("duration")),
	}
	return rules, r.faults
}
