package spec

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Refusals are the faults that keep a manifest from being taken.
func (f Faults) Refusals() Faults {
	return slices.DeleteFunc(slices.Clone(f), func(fault Fault) bool { return fault.Warning })
}

// Warnings are the faults that a manifest is taken with.
func (f Faults) Warnings() Faults {
	return slices.DeleteFunc(slices.Clone(f), func(fault Fault) bool { return !fault.Warning })
}

// warnings are gathered apart from refusals, so that they do not count towards the bound on those.
type warnings []Fault

func (w *warnings) add(path *field.Path, format string, args ...any) {
	warning := Fault{Path: path.String(), Message: fmt.Sprintf(format, args...), Warning: true}
	if len(*w) <= maxFaults && !slices.Contains(*w, warning) {
		*w = append(*w, warning)
	}
}
