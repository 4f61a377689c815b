package fromargo

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Cause is what some findings have in common.
type Cause struct {
	// Gravity is VerdictUnsupported, VerdictDiffers or GravityWarning.
	Gravity string `json:"gravity"`
	Cause   string `json:"cause"`
	// Findings counts the places to look at, and Objects all that they touch, those that inherit them too.
	Findings int `json:"findings"`
	Objects  int `json:"objects"`
}

// GravityWarning is that of a finding which changes no verdict.
const GravityWarning = "warning"

var gravities = []string{VerdictUnsupported, VerdictDiffers, GravityWarning}

// findingSet has findings by their gravity.
type findingSet struct{ unsupported, differences, warnings []Finding }

// with adds those of another set that are inherited.
func (s findingSet) with(other findingSet) findingSet {
	return findingSet{slices.Concat(s.unsupported, other.unsupported), slices.Concat(s.differences, other.differences), s.warnings}
}

// causes has an element for each finding.
func (s findingSet) causes() (causes []causeKey) {
	for i, findings := range [][]Finding{s.unsupported, s.differences, s.warnings} {
		for _, finding := range findings {
			causes = append(causes, causeKey{gravities[i], causeOf(finding)})
		}
	}
	return causes
}

func distinct(findings []Finding) (once []Finding) {
	seen := map[Finding]bool{}
	for _, finding := range findings {
		if !seen[finding] {
			seen[finding], once = true, append(once, finding)
		}
	}
	return once
}

var (
	subscript = regexp.MustCompile(`\[[^\]]*\]`)
	// particular is what a message quotes of one manifest, and its guess at what was meant.
	particular = regexp.MustCompile(`"(\\.|[^"\\])*"|\B'\w[^']*'\B|\{\{.*?\}\}`)
	guess      = regexp.MustCompile(`; did you mean .*\?`)
)

// causeOf is a finding without what is particular to its manifest: its rule, or else its field's name and its message.
func causeOf(finding Finding) string {
	if finding.Rule != "" {
		return finding.Rule + ": " + finding.Message
	}
	message := particular.ReplaceAllString(guess.ReplaceAllString(finding.Message, ""), "…")
	path := subscript.ReplaceAllString(finding.Path, "")
	if path == "" {
		return message
	}
	return path[strings.LastIndexByte(path, '.')+1:] + ": " + message
}

type causeKey struct{ gravity, cause string }

// tally counts by cause. Its zero value is ready.
type tally struct{ byKey map[causeKey]*Cause }

func (t *tally) at(key causeKey) *Cause {
	if t.byKey == nil {
		t.byKey = map[causeKey]*Cause{}
	}
	if t.byKey[key] == nil {
		t.byKey[key] = &Cause{Gravity: key.gravity, Cause: key.cause}
	}
	return t.byKey[key]
}

func (t *tally) addFindings(found findingSet) {
	for _, key := range found.causes() {
		t.at(key).Findings++
	}
}

// addObject takes all the findings that touch one object.
func (t *tally) addObject(found findingSet) {
	counted := map[causeKey]bool{}
	for _, key := range found.causes() {
		if !counted[key] {
			counted[key] = true
			t.at(key).Objects++
		}
	}
}

func (t *tally) causes() []Cause {
	causes := []Cause{}
	for cause := range maps.Values(t.byKey) {
		causes = append(causes, *cause)
	}
	slices.SortFunc(causes, func(a, b Cause) int {
		graver := slices.Index(gravities, a.Gravity) - slices.Index(gravities, b.Gravity)
		return cmp.Or(graver, b.Objects-a.Objects, strings.Compare(a.Cause, b.Cause))
	})
	return causes
}
