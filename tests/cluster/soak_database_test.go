//go:build cluster && soak

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/postgres/postgrestest"
	"github.com/wakeline/wakeline/tests/harness"
)

// pair is a primary and a standby that streams from it, asynchronously.
type pair struct {
	t                *testing.T
	primary, standby *server
	// lossy are the periods whose commits a promotion may have lost.
	lossy [][2]time.Time
}

func startPair(t *testing.T) *pair {
	p := &pair{t: t, primary: startPrimary(t), standby: newServer(t)}
	p.remakeStandby()
	return p
}

func (p *pair) url() string {
	return fmt.Sprintf("host=127.0.0.1,127.0.0.1 port=%d,%d user=wakeline dbname=postgres", p.primary.port, p.standby.port)
}

func (p *pair) remakeStandby() {
	stale, err := filepath.Glob(filepath.Join(p.standby.folder, "*"))
	require.NoError(p.t, err)
	for _, path := range stale {
		require.NoError(p.t, os.RemoveAll(path))
	}
	p.standby.run("pg_basebackup", "-d", p.primary.url(), "-D", p.standby.folder, "--write-recovery-conf", "--checkpoint", "fast", "--no-sync")
	p.standby.startPostgres()
}

// promote cuts the standby off for a while, kills the primary, and makes that the new primary's standby.
func (p *pair) promote(lag time.Duration) {
	began := time.Now()
	harness.Eventually(p.t, "the standby has caught up", func() bool {
		began = time.Now()
		return p.primary.holds("SELECT flush_lsn >= pg_current_wal_flush_lsn() FROM pg_stat_replication")
	})
	if lag > 0 {
		postgrestest.Exec(p.t, p.standby.url(), "ALTER SYSTEM SET primary_conninfo = ''")
		require.True(p.t, p.standby.holds("SELECT pg_reload_conf()"))
		time.Sleep(lag)
	}
	p.primary.stop(syscall.SIGQUIT)
	p.lossy = append(p.lossy, [2]time.Time{began, time.Now()})
	require.True(p.t, p.standby.holds("SELECT pg_promote()"))
	p.primary, p.standby = p.standby, p.primary
	p.remakeStandby()
}

// mayHaveLost reports whether a request overlapped a promotion's lossy period.
func (p *pair) mayHaveLost(asked, answered time.Time) bool {
	for _, period := range p.lossy {
		if answered.After(period[0]) && asked.Before(period[1]) {
			return true
		}
	}
	return false
}
