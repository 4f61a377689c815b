package shim

import (
	"crypto/rand"
	"errors"
	"io"
	"os"

	"github.com/wakeline/wakeline/shim/protocol"
)

// ownMessagePath is the kubelet's default, which Wakeline's own containers keep.
const ownMessagePath = "/dev/termination-log"

// install fills the pod's shared volumes. A step that is of the shim's own image needs no program.
func install(arguments []string) error {
	if len(arguments) == 0 || arguments[0] != protocol.Version {
		return errors.New("the shim's image is of another release than the service; give --shim-image the matching one")
	}
	for _, program := range arguments[1:] {
		if err := copyProgram(program); err != nil {
			return err
		}
	}
	if err := writeVariable(protocol.ScriptVariable, protocol.ScriptPath, 0o755); err != nil {
		return err
	}
	if err := writeVariable(protocol.TemplateVariable, protocol.TemplatePath, 0o644); err != nil {
		return err
	}
	key := rand.Text()
	if err := os.WriteFile(protocol.KeyPath, []byte(key), 0o644); err != nil {
		return err
	}
	return os.WriteFile(ownMessagePath, []byte(protocol.Fingerprint(key)), 0o666)
}

func copyProgram(program string) error {
	original, err := os.Open(program)
	if err != nil {
		return err
	}
	defer original.Close() //nolint:errcheck // It is only read.
	info, err := original.Stat()
	if err != nil {
		return err
	}
	if installed, err := os.Stat(protocol.InstalledPath); err == nil && os.SameFile(info, installed) {
		return nil // The local runner mounts it there.
	}
	return writeFile(protocol.InstalledPath, original, 0o755)
}

// writeVariable does nothing if the container has no such variable.
func writeVariable(name, path string, mode os.FileMode) error {
	content, err := takeVariable(name)
	if errors.Is(err, ErrNotSent) {
		return nil
	} else if err != nil {
		return err
	}
	return writeFile(path, content, mode)
}

func writeFile(path string, content io.Reader, mode os.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
