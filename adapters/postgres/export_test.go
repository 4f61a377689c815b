package postgres

import "time"

// Hurry is for before Run. The store is then not writable until that has checked.
func (m *Monitor) Hurry() {
	m.every, m.silentAfter = 50*time.Millisecond, 400*time.Millisecond
	m.health.checkedAt = time.Time{}
}
