package projections

import (
	"fmt"
	"strconv"
	"time"

	"github.com/wakeline/wakeline/domain/expression"
)

// Moment is a place in a history: just after a version, or at a time. The zero value is its end.
type Moment struct {
	Version int
	Time    time.Time
}

// ParseMoment reads a version or a time in RFC 3339. No text is the zero Moment.
func ParseMoment(text string) (Moment, error) {
	if version, err := strconv.Atoi(text); text == "" || (err == nil && version > 0) {
		return Moment{Version: version}, nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil || at.IsZero() {
		return Moment{}, fmt.Errorf(
			"%q is neither a version, from 1, nor a time such as 2030-01-02T15:04:05Z", expression.Abbreviate(text),
		)
	}
	return Moment{Time: at}, nil
}

// String gives what ParseMoment reads.
func (m Moment) String() string {
	switch {
	case m.Version > 0:
		return strconv.Itoa(m.Version)
	case !m.Time.IsZero():
		return m.Time.Format(time.RFC3339Nano)
	}
	return ""
}

// IsZero reports whether the moment is the end of the history.
func (m Moment) IsZero() bool { return m.Version == 0 && m.Time.IsZero() }

// Includes reports whether an event had happened by then. Folding stops at the first that had not.
func (m Moment) Includes(version int, at time.Time) bool {
	return (m.Version == 0 || version <= m.Version) && (m.Time.IsZero() || !at.After(m.Time))
}

// Check says why there is nothing to show, given the version that folding up to the moment has reached.
func (m Moment) Check(reached int) error {
	switch {
	case reached < m.Version:
		return fmt.Errorf("there is no version %d: the history ends at %d", m.Version, reached)
	case reached == 0:
		return fmt.Errorf("it did not exist yet at %s", m)
	}
	return nil
}
