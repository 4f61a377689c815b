package shim

import (
	"errors"
	"io"
	"os"

	"github.com/wakeline/wakeline/shim/protocol"
)

// install copies a program of the image into the shared volume, and writes a script that was too large to mount.
func install(program string) error {
	original, err := os.Open(program)
	if err != nil {
		return err
	}
	defer original.Close() //nolint:errcheck // It is only read.
	if err := writeExecutable(protocol.InstalledPath, original); err != nil {
		return err
	}
	script, err := takeVariable(protocol.ScriptVariable)
	if errors.Is(err, ErrNotSent) {
		return nil
	} else if err != nil {
		return err
	}
	return writeExecutable(protocol.ScriptPath, script)
}

// writeExecutable sets the mode whatever the umask is, since the step may run as any user.
func writeExecutable(path string, content io.Reader) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(0o755), file.Close())
}
