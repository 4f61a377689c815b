package postgres

import "time"

// Hurry is for before Run. A monitor that suspects too soon only asks more often.
func (m *Monitor) Hurry() { m.every, m.silentAfter = 50*time.Millisecond, 400*time.Millisecond }
