package spec

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Refusals are the faults that keep a manifest from being taken.
func (f Faults) Refusals() Faults { return f.only(false) }

// Warnings are the faults that a manifest is taken with.
func (f Faults) Warnings() Faults { return f.only(true) }

func (f Faults) only(warnings bool) (chosen Faults) {
	for _, fault := range f {
		if fault.Warning == warnings {
			chosen = append(chosen, fault)
		}
	}
	return chosen
}

// warnings are gathered apart from refusals, so that they do not count towards the bound on those.
type warnings []Fault

func (w *warnings) add(path *field.Path, format string, args ...any) {
	w.keep(path.String(), fmt.Sprintf(format, args...))
}

// addIdle is for a field that does nothing.
func (w *warnings) addIdle(path *field.Path, why string) { w.add(path, "does nothing: %s", why) }

// warnOfIdle is addIdle for those of the named fields that owner has.
func warnOfIdle[T any](w *warnings, owner *T, at *field.Path, why string, names ...string) {
	for _, name := range names {
		if isSet(owner, name) {
			w.addIdle(at.Child(name), why)
		}
	}
}

// addAll makes warnings of faults, each with the reason why it is not refused.
func (w *warnings) addAll(faults Faults, why string) {
	for _, fault := range faults {
		w.keep(fault.Path, fault.Message+" ("+why+")")
	}
}

// addWithin takes warnings whose paths start at owner.
func (w *warnings) addWithin(owner *field.Path, inner warnings) {
	for _, warning := range inner {
		w.keep(owner.Child(warning.Path).String(), warning.Message)
	}
}

func (w *warnings) keep(path, message string) {
	warning := Fault{Path: path, Message: message, Warning: true}
	if len(*w) <= maxFaults && !slices.Contains(*w, warning) {
		*w = append(*w, warning)
	}
}
