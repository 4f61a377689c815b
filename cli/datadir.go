package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/wakeline/wakeline/adapters/embedded"
	"github.com/wakeline/wakeline/service"
)

func dataDirFlag(flags *pflag.FlagSet) *string {
	shared := os.Getenv("XDG_DATA_HOME")
	if home, _ := os.UserHomeDir(); shared == "" {
		shared = filepath.Join(home, ".local", "share")
	}
	return flags.String("data-dir", filepath.Join(shared, "wakeline"), "where 'run' and 'dev' keep their data")
}

// dataFolder holds one embedded Wakeline's database and pods. One process has it at a time.
type dataFolder struct {
	path string
	lock *os.File
}

var errFolderBusy = errors.New("another Wakeline is using it")

func claimFolder(elements ...string) (*dataFolder, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("`run` and `dev` need Linux; here, point the other commands at a service with --server")
	}
	path, err := filepath.Abs(filepath.Join(elements...))
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return nil, err
	}
	lock, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = &os.PathError{Op: "claim", Path: path, Err: errFolderBusy}
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &dataFolder{path, lock}, nil
}

func (f *dataFolder) release() { _ = f.lock.Close() }

// leaveToken is for the user's other commands.
func (f *dataFolder) leaveToken(address, token string) error {
	return errors.Join(os.WriteFile(filepath.Join(f.path, tokenFile), []byte(token), 0o600),
		os.WriteFile(filepath.Join(f.path, addressFile), []byte(address), 0o600))
}

// options are those of a Wakeline that lives in the folder.
func (f *dataFolder) options(h *host) (service.Options, error) {
	cluster, err := h.cluster()
	if err != nil {
		return service.Options{}, err
	}
	return h.options(cluster, f.path)
}

// serve runs the folder's PostgreSQL, and the service on it, until ctx ends.
func (f *dataFolder) serve(ctx context.Context, options service.Options) error {
	database, err := embedded.Start(ctx, f.path, options.Log)
	if err != nil {
		return err
	}
	defer database.Stop()
	options.DatabaseURL = database.URL
	return service.Run(ctx, options)
}
