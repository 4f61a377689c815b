package postgres

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheClockFollowsOnlyAJumpThatIsSmallBorneOutOrLasting(t *testing.T) {
	// database and machine say how far each clock is from the true time, and so does want for the store's.
	type reading struct{ at, database, machine, want time.Duration }
	const second, hour = time.Second, time.Hour
	for name, readings := range map[string][]reading{
		"ahead and back":          {{}, {at: second, database: hour}, {at: 59 * time.Minute, database: hour}, {at: 2 * hour}},
		"behind and back":         {{}, {at: second, database: -hour}, {at: 2 * second}},
		"a small step":            {{}, {at: second, database: 3 * second, want: 3 * second}},
		"a jump that lasts":       {{}, {at: second, database: hour}, {at: hour + second, database: hour, want: hour}},
		"two brief jumps":         {{}, {at: second, database: hour}, {at: 2 * second}, {at: 2 * hour, database: hour}},
		"a machine that slept":    {{}, {at: second, database: hour, machine: hour, want: hour}},
		"the machine's own jump":  {{}, {at: second, machine: hour}},
		"a start during the jump": {{database: hour, want: hour}, {at: second}},
	} {
		clock, start := &Clock{}, time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
		for i, r := range readings {
			now := start.Add(r.at)
			clock.hear(now.Add(r.database), now, now, now.Add(r.machine))
			assert.Equal(t, r.want, clock.at(now).Sub(now), "%s, reading %d", name, i)
			assert.Equal(t, r.database-r.want, clock.IgnoredJump(), "%s, reading %d", name, i)
		}
	}
}
