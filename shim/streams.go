package shim

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// lingerTime is how long a process that the command has left behind may go on writing.
const lingerTime = 2 * time.Second

// streams carry a command's output through the shim, where that has a use for it.
type streams struct {
	// given are the command's ends, and read the shim's.
	given, read []*os.File
	copying     sync.WaitGroup
	release     func()
}

// attach gives the command its standard streams, and a process group of its own.
func attach(command *exec.Cmd, stdout, stderr io.Writer) (*streams, error) {
	s := &streams{release: func() {}}
	if isTerminal(os.Stdin) {
		return s, s.attachTerminal(command, stdout, stderr)
	}
	command.Stdin, command.SysProcAttr = os.Stdin, &syscall.SysProcAttr{Setpgid: true}
	var err error
	command.Stdout, err = s.fileFor(stdout)
	if err != nil {
		return nil, err
	}
	command.Stderr, err = s.fileFor(stderr)
	return s, err
}

func (s *streams) fileFor(to io.Writer) (*os.File, error) {
	if file, isFile := to.(*os.File); isFile {
		return file, nil
	}
	read, given, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.relay(given, read, to)
	return given, nil
}

func (s *streams) relay(given, read *os.File, to io.Writer) {
	s.given, s.read = append(s.given, given), append(s.read, read)
	s.copying.Go(func() {
		_, err := io.Copy(to, read)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			copyUnread(to, read)
		}
	})
}

// copyUnread takes what a pipe still holds, as when a slow log has used up lingerTime.
func copyUnread(to io.Writer, read *os.File) {
	const largestPipe = 1 << 20
	unread := make([]byte, largestPipe)
	_ = read.SetReadDeadline(time.Now().Add(lingerTime / 20))
	size, _ := read.Read(unread) // There may be nothing.
	_, _ = to.Write(unread[:size])
}

// drain returns once all that the command wrote has been passed on.
func (s *streams) drain() {
	for i := range s.given {
		_ = s.given[i].Close()
		_ = s.read[i].SetReadDeadline(time.Now().Add(lingerTime))
	}
	s.copying.Wait()
	for _, read := range s.read {
		_ = read.Close()
	}
	s.release()
}
