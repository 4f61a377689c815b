package shim

import (
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/wakeline/wakeline/shim/protocol"
)

// install copies this program into the shared volume, and writes a script that was too large to mount.
func install() error {
	self, err := os.Open(protocol.ImagePath)
	if err != nil {
		return err
	}
	defer self.Close() //nolint:errcheck // It is only read.
	if err := writeExecutable(protocol.InstalledPath, self); err != nil {
		return err
	}
	var packed strings.Builder
	for i := 0; os.Getenv(protocol.ScriptVariable+strconv.Itoa(i)) != ""; i++ {
		packed.WriteString(os.Getenv(protocol.ScriptVariable + strconv.Itoa(i)))
	}
	if packed.Len() == 0 {
		return nil
	}
	script, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed.String())))
	if err != nil {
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
