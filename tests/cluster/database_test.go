//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/tests/harness"
)

// server is a PostgreSQL or a PgBouncer of one test's own.
type server struct {
	t       *testing.T
	folder  string
	port    int
	process *exec.Cmd
	command []string
}

func newServer(t *testing.T) *server {
	folder, err := os.MkdirTemp("", "wakeline-database-")
	require.NoError(t, err)
	s := &server{t: t, folder: folder, port: harness.FreePort(t)}
	owner := s.as("true").SysProcAttr.Credential
	require.NoError(t, os.Chown(folder, int(owner.Uid), int(owner.Gid)))
	t.Cleanup(func() {
		s.stop(syscall.SIGQUIT)
		require.NoError(t, os.RemoveAll(folder))
	})
	return s
}

// as runs a program as the user postgres, since neither server runs as root.
func (s *server) as(program string, arguments ...string) *exec.Cmd {
	account, err := user.Lookup("postgres")
	require.NoError(s.t, err)
	uid, _ := strconv.Atoi(account.Uid)
	gid, _ := strconv.Atoi(account.Gid)
	if installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program); len(installed) > 0 {
		program = slices.Max(installed)
	}
	command := exec.Command(program, arguments...)
	command.Dir, command.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	return command
}

func (s *server) run(program string, arguments ...string) {
	said, err := s.as(program, arguments...).CombinedOutput()
	require.NoError(s.t, err, "%s", said)
}

func (s *server) url() string {
	return fmt.Sprintf("host=127.0.0.1 port=%d user=wakeline dbname=postgres", s.port)
}

func (s *server) start(command ...string) *server {
	if len(command) > 0 {
		s.command = command
	}
	s.process = s.as(s.command[0], s.command[1:]...)
	require.NoError(s.t, s.process.Start())
	harness.Eventually(s.t, "the server answers", func() bool { return s.holds("SELECT true") })
	return s
}

// stop with SIGQUIT is PostgreSQL's crash: no checkpoint, and recovery at the next start.
func (s *server) stop(signal syscall.Signal) {
	if s.process != nil {
		require.NoError(s.t, s.process.Process.Signal(signal))
		_ = s.process.Wait() // It has been told to die.
		s.process = nil
	}
}

func (s *server) holds(query string) (truth bool) {
	conn, err := pgx.Connect(context.Background(), s.url())
	if err != nil {
		return false
	}
	defer conn.Close(context.Background()) //nolint:errcheck // It has only read.
	return conn.QueryRow(context.Background(), query, pgx.QueryExecModeSimpleProtocol).Scan(&truth) == nil && truth
}

func (s *server) startPostgres(settings ...string) *server {
	return s.start(append([]string{"postgres", "-D", s.folder, "-k", s.folder, "-p", strconv.Itoa(s.port), "-c", "shared_buffers=16MB"}, settings...)...)
}

func startPrimary(t *testing.T, settings ...string) *server {
	s := newServer(t)
	s.run("initdb", "-D", s.folder, "--username", "wakeline", "--auth", "trust", "--encoding", "UTF8", "--no-sync")
	return s.startPostgres(settings...)
}

// survives submits workflows before, during and after a fault. All that were acknowledged must succeed, with one pod for each step.
func (f fixture) survives(fault func()) {
	const step = `{kind: Workflow, metadata: {name: %s}, spec: {entrypoint: main, synchronization: {mutexes: [{name: %[1]s}]}, templates: [
		{name: main, steps: [[{name: nap, template: nap}], [{name: work, template: work, when: "%t"}]]}, {name: nap, suspend: {duration: 1s}}, {name: work, %s}]}}`
	var acknowledged []string
	submit := func() bool {
		name := fmt.Sprint("w", len(acknowledged), "-", harness.FreePort(f.T))
		_, err := f.TryApply(fmt.Sprintf(step, name, len(acknowledged) < 3, shell("true")))
		if err == nil {
			acknowledged = append(acknowledged, name)
		}
		return err == nil
	}
	for range 3 {
		require.True(f.T, submit())
	}
	var faulting sync.WaitGroup
	faulting.Go(fault)
	for range 20 {
		submit()
	}
	faulting.Wait()
	harness.Eventually(f.T, "a submission is taken again", submit)
	for _, name := range acknowledged {
		harness.Eventually(f.T, name+" has finished", func() bool {
			found, err := f.Get(f.T.Context(), workflows, name, "metadata.labels")
			return err == nil && found.Metadata.Labels["workflows.argoproj.io/completed"] == "true"
		})
		history := f.Until(workflows, name, harness.Finished)
		assert.Len(f.T, harness.Of[events.WorkflowSucceeded](history), 1, name)
		assert.Len(f.T, f.pods(name), len(harness.Of[events.PodCreated](history)), name)
	}
}

func TestACrashOfPostgresLosesNothing(t *testing.T) {
	primary := startPrimary(t)
	setUp(t, "--database-url", primary.url()).survives(func() {
		primary.stop(syscall.SIGQUIT)
		primary.start()
	})
}

func TestAFailoverToASynchronousStandbyLosesNothing(t *testing.T) {
	primary, standby := startPrimary(t, "-c", "synchronous_standby_names=*"), newServer(t)
	standby.run("pg_basebackup", "-d", primary.url(), "-D", standby.folder, "--write-recovery-conf", "--checkpoint", "fast", "--no-sync")
	standby.startPostgres()
	harness.Eventually(t, "the standby is synchronous", func() bool { return primary.holds("SELECT sync_state = 'sync' FROM pg_stat_replication") })
	both := fmt.Sprintf("host=127.0.0.1,127.0.0.1 port=%d,%d user=wakeline dbname=postgres", standby.port, primary.port)
	setUp(t, "--database-url", both).survives(func() {
		primary.stop(syscall.SIGQUIT)
		assert.True(t, standby.holds("SELECT pg_promote()"))
	})
}

func TestRunningOutOfConnectionsLosesNothing(t *testing.T) {
	primary := startPrimary(t, "-c", "max_connections=20")
	setUp(t, "--database-url", primary.url()+" application_name=wakeline pool_max_conns=1").survives(func() {
		var held []*pgx.Conn
		// Wakeline loses its own, and finds none free for a while.
		for range 100 {
			if conn, err := pgx.Connect(t.Context(), primary.url()); err == nil {
				held = append(held, conn)
			} else if len(held) > 0 {
				_, err = held[0].Exec(t.Context(), "SELECT pg_terminate_backend(pid, 1000) FROM pg_stat_activity WHERE application_name = 'wakeline'")
				assert.NoError(t, err)
			}
		}
		_, err := held[0].Exec(t.Context(), "SELECT pg_sleep(2)")
		for _, conn := range held {
			assert.NoError(t, conn.Close(t.Context()))
		}
		assert.NoError(t, err)
	})
}

func TestTwoReplicasWorkThroughPgBouncerInTransactionMode(t *testing.T) {
	primary, bouncer := startPrimary(t), newServer(t)
	settings := filepath.Join(bouncer.folder, "pgbouncer.ini")
	require.NoError(t, os.WriteFile(settings, fmt.Appendf(nil, "[databases]\npostgres = %s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\n"+
		"unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n", primary.url(), bouncer.port), 0o644))
	bouncer.start("/usr/sbin/pgbouncer", settings)
	f := setUp(t, "--database-url", bouncer.url())
	f.replica("--database-url", bouncer.url())
	f.survives(func() {
		bouncer.stop(syscall.SIGKILL)
		bouncer.start()
	})
}
