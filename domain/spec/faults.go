package spec

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
)

// Fault is one thing that is wrong with a manifest.
type Fault struct {
	Path    string `json:"path"`
	Message string `json:"message"`
	// Warning is set if the manifest is taken all the same: the field does nothing, or is never reached.
	Warning bool `json:"-"`
	// value is the text that could not be read, if that is the fault.
	value string
}

func (f Fault) String() string {
	if f.Path == "" {
		return f.Message
	}
	return f.Path + ": " + f.Message
}

// Faults is everything that is wrong with a manifest: what it is refused for, and the warnings.
type Faults []Fault

// maxFaults bounds a report.
const maxFaults = 100

func (f Faults) Error() string {
	lines := make([]string, len(f))
	for i, fault := range f {
		lines[i] = fault.String()
	}
	return strings.Join(lines, "\n")
}

// Err holds the refusals, and is nil if there is none.
func (f Faults) Err() error {
	refusals := f.Refusals()
	if len(refusals) == 0 {
		return nil
	}
	return refusals
}

// With adds what validation found to what decoding found, less what only follows from a field that
// could not be read.
func (f Faults) With(validation Faults) Faults {
	within := func(inner, outer string) bool {
		return expression.Covers(outer, inner) || strings.HasPrefix(inner, outer+"[")
	}
	all, unread := slices.Clone(f), f.Refusals()
	for _, fault := range validation {
		overlaps := func(cause Fault) bool { return within(cause.Path, fault.Path) || within(fault.Path, cause.Path) }
		if !slices.ContainsFunc(unread, overlaps) {
			all = append(all, fault)
		}
	}
	return all
}

// capped bounds the refusals and the warnings each on their own, so that no warning hides a refusal.
func (f Faults) capped() Faults {
	var all Faults
	for _, list := range []Faults{f.Refusals(), f.Warnings()} {
		if len(list) > maxFaults {
			list = append(list[:maxFaults], Fault{Message: "and more", Warning: list[0].Warning})
		}
		all = append(all, list...)
	}
	return all
}

func (f *Faults) add(path *field.Path, format string, args ...any) {
	fault := Fault{Message: fmt.Sprintf(format, args...)}
	if path != nil {
		fault.Path = path.String()
	}
	if len(*f) <= maxFaults && !slices.Contains(*f, fault) {
		*f = append(*f, fault)
	}
}

func (f *Faults) addFaults(others Faults) {
	room := max(0, maxFaults+1-len(*f))
	*f = append(*f, others[:min(room, len(others))]...)
}

func (f *Faults) addError(path *field.Path, err error) {
	if err != nil {
		f.add(path, "%v", err)
	}
}

// addChoice reports a value that is set and is not one of the allowed.
func (f *Faults) addChoice(path *field.Path, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		f.add(path, "%q is not one of %s", value, strings.Join(allowed, ", "))
	}
}

// addTaggedChoice is addChoice for a value that tags may give.
func (f *Faults) addTaggedChoice(path *field.Path, value string, allowed ...string) {
	if !expression.HasTags(value) {
		f.addChoice(path, value, allowed...)
	}
}

func (f *Faults) addRequired(path *field.Path, value string) {
	if value == "" {
		f.add(path, "is required")
	}
}

// addExpression reports an expression that is given and can never be evaluated.
func (f *Faults) addExpression(path *field.Path, source string) {
	if source != "" && !expression.HasTags(source) {
		f.addError(path, expression.Check(source))
	}
}

func (f *Faults) addDuration(path *field.Path, text string) {
	reader := textReader{allowTags: true}
	reader.duration(text, path)
	*f = append(*f, reader.faults...)
}

func (f *Faults) addNumber(path *field.Path, text string) {
	if _, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err != nil && !expression.HasTags(text) {
		f.add(path, "%q is not a number", expression.Abbreviate(text))
	}
}

// addWhen reports a `when` that can never be evaluated.
func (f *Faults) addWhen(path *field.Path, when string) {
	if !expression.HasTags(when) {
		_, err := expression.When(when)
		f.addError(path, err)
	}
	for _, tag := range expression.Tags(when) {
		if tag.Expression && !tag.Partial {
			f.addError(path, expression.Check(tag.Text))
		}
	}
}

func atLeast[N int | int32 | int64](faults *Faults, path *field.Path, value *N, least N) {
	if value != nil && *value < least {
		faults.add(path, "must be at least %d", least)
	}
}

// suggest names the candidate that a misspelling most likely meant, as the end of a message.
func suggest(given string, candidates []string) string {
	const longestWorthComparing = 128
	if len(given) > longestWorthComparing {
		return ""
	}
	best, bestDistance := "", max(2, len(given)/3)+1
	for _, candidate := range slices.Sorted(slices.Values(candidates)) {
		distance := levenshtein.ComputeDistance(strings.ToLower(given), strings.ToLower(candidate))
		if distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
