// Package embedded runs a private PostgreSQL from the machine's own programs. It listens only on a Unix
// socket inside its data folder, which is never deleted.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/rs/zerolog"
)

// The server reaches its folder through an inherited descriptor, and clients through one of their own.
// That works under a home folder that the server's user may not enter, and for a path too long for a socket.
const inheritedFolder = "/proc/self/fd/3"

const startTimeout, toleratedExits = 2 * time.Minute, 10

// Postgres is a running server, which is started again if it dies.
type Postgres struct {
	// URL connects to it from this process.
	URL string

	programs installation
	folder   *os.File
	log      *os.File
	// account is set if this process is root, which PostgreSQL refuses to run as.
	account *syscall.Credential
	stop    context.CancelFunc
	stopped chan struct{}
}

// Start runs the server whose data is in parent/postgres, making that first if need be. Nobody else may
// be using parent.
func Start(ctx context.Context, parent string, log zerolog.Logger) (p *Postgres, err error) {
	data := filepath.Join(parent, "postgres")
	p = &Postgres{stopped: make(chan struct{})}
	p.programs, err = choose(installations(), data)
	if err != nil {
		return nil, err
	}
	p.account, err = accountFor(data)
	if err != nil {
		return nil, err
	}
	p.log, err = os.OpenFile(data+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = os.Stat(data)
	if errors.Is(err, os.ErrNotExist) {
		err = p.initialise(data)
	}
	if err == nil {
		p.folder, err = os.Open(data)
	}
	if err != nil {
		return nil, errors.Join(err, p.log.Close())
	}
	p.URL = fmt.Sprintf("host=/proc/self/fd/%d port=5432 user=wakeline dbname=postgres sslmode=disable", p.folder.Fd())
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	p.stop = stop
	exits := make(chan error, 1)
	go p.supervise(running, exits, log)
	if err := p.awaitReady(ctx, exits); err != nil {
		p.Stop()
		return nil, fmt.Errorf("PostgreSQL did not start: %w; see %s", err, p.log.Name())
	}
	return p, nil
}

// accountFor gives the owner of existing data, or else an account without privileges.
func accountFor(data string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	if info, err := os.Stat(data); err == nil {
		if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 0 {
			return &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}, nil
		}
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		account, err = user.Lookup("nobody")
		if err != nil {
			return nil, errors.New("PostgreSQL does not run as root, and there is no user postgres or nobody to run it as")
		}
	}
	uid, _ := strconv.ParseUint(account.Uid, 10, 32)
	gid, _ := strconv.ParseUint(account.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}

// initialise works beside the data folder and renames, so that being killed leaves no half of one.
func (p *Postgres) initialise(data string) error {
	draft, err := os.MkdirTemp(filepath.Dir(data), "initdb-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft) //nolint:errcheck // It has been renamed, or holds nothing yet.
	folder, err := os.Open(draft)
	if err != nil {
		return err
	}
	defer folder.Close() //nolint:errcheck // It is only passed on.
	if p.account != nil {
		if err := folder.Chown(int(p.account.Uid), int(p.account.Gid)); err != nil {
			return err
		}
	}
	initdb := p.command(context.Background(), folder, "initdb", "--username=wakeline", "--auth=trust", "--encoding=UTF8", "--locale=C")
	if err := initdb.Run(); err != nil {
		return fmt.Errorf("initdb failed: %w; see %s", err, p.log.Name())
	}
	return os.Rename(draft, data)
}

func (p *Postgres) command(ctx context.Context, folder *os.File, program string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, filepath.Join(p.programs.folder, program), append([]string{"-D", inheritedFolder}, arguments...)...)
	command.Dir, command.Env = "/", []string{"PATH=/usr/bin:/bin"}
	command.Stdout, command.Stderr, command.ExtraFiles = p.log, p.log, []*os.File{folder}
	// Its own group keeps Ctrl-C from it, so that Wakeline can shut down first. SIGINT is a fast, clean stop.
	command.SysProcAttr = &syscall.SysProcAttr{Credential: p.account, Setpgid: true}
	signalAtOwnDeath(command.SysProcAttr, syscall.SIGINT)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGINT) }
	return command
}

func (p *Postgres) supervise(ctx context.Context, exits chan<- error, log zerolog.Logger) {
	// Pdeathsig goes by the thread that started the server, so that thread must outlive it.
	runtime.LockOSThread()
	defer close(p.stopped)
	for {
		err := p.command(ctx, p.folder, "postgres", "-k", inheritedFolder, "-p", "5432", "-c", "listen_addresses=").Run()
		if ctx.Err() != nil {
			return
		}
		log.Warn().Err(err).Str("log", p.log.Name()).Msg("PostgreSQL has exited, and is started again")
		select {
		case exits <- err:
		default:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(500 * time.Millisecond):
		}
	}
}

// isHeld reports whether a server, such as that of a killed Wakeline, is still on its way out of the folder.
func (p *Postgres) isHeld() bool {
	lock, _ := os.ReadFile(filepath.Join(p.folder.Name(), "postmaster.pid"))
	var pid int
	_, err := fmt.Sscan(string(lock), &pid)
	return err == nil && pid > 0 && syscall.Kill(pid, 0) == nil
}

// awaitReady allows for a few exits, and for any number while the folder is held.
func (p *Postgres) awaitReady(ctx context.Context, exits <-chan error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for failures := 0; ; {
		connection, err := pgconn.Connect(ctx, p.URL)
		if err == nil {
			return connection.Close(ctx)
		}
		select {
		case exit := <-exits:
			if !p.isHeld() {
				failures++
			}
			if failures == toleratedExits {
				return fmt.Errorf("it keeps exiting: %w", exit)
			}
		case <-ctx.Done():
			return err
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Stop shuts the server down, and waits for it.
func (p *Postgres) Stop() {
	p.stop()
	<-p.stopped
	_, _ = p.folder.Close(), p.log.Close()
}
