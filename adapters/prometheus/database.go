package prometheus

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wakeline/wakeline/adapters/postgres"
	"github.com/wakeline/wakeline/controller"
)

var (
	unwritable  = describe("database_unwritable", "Whether this replica cannot write for that reason.", "reason")
	faultsMet   = describe("database_faults_total", "Faults of the database that this replica has met.", "fault")
	clockJump   = describe("database_clock_jump_seconds", "How far the database's clock has jumped, while that is not followed.")
	rewindsSeen = describe("history_rewinds_total", "Times that this replica has found commits missing from the database.")
)

// databaseHealth collects what the store has seen. It makes no call, so it is there when the database is not.
type databaseHealth struct{ store *postgres.Store }

// Describe has its series checked when it is registered.
func (d databaseHealth) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(d, out) }

// Collect gives every series, even at 0.
func (d databaseHealth) Collect(out chan<- prometheus.Metric) {
	var found gauges
	obstacle := d.store.Writable()
	found.addBool(unwritable, errors.Is(obstacle, controller.ErrDiskFull), "disk_full")
	found.addBool(unwritable, errors.Is(obstacle, controller.ErrReadOnly), "read_only")
	found.addBool(unwritable, errors.Is(obstacle, controller.ErrNoAnswer), "no_answer")
	found.add(clockJump, d.store.IgnoredJump().Seconds())
	for _, gauge := range found {
		out <- gauge
	}
	for _, fault := range postgres.Faults {
		out <- prometheus.MustNewConstMetric(faultsMet, prometheus.CounterValue, float64(d.store.Met(fault)), string(fault))
	}
	out <- prometheus.MustNewConstMetric(rewindsSeen, prometheus.CounterValue, float64(d.store.Rewinds()))
}
