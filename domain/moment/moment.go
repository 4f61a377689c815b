// Package moment compares times of which the zero value means "never".
package moment

import "time"

// Earliest gives the first of the times that are set, or the zero time if none is.
func Earliest(times ...time.Time) (earliest time.Time) {
	for _, t := range times {
		if !t.IsZero() && (earliest.IsZero() || t.Before(earliest)) {
			earliest = t
		}
	}
	return earliest
}

// Reached reports whether t is set and is not after now.
func Reached(t, now time.Time) bool { return !t.IsZero() && !t.After(now) }
