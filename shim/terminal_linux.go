package shim

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

func isTerminal(file *os.File) bool {
	_, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
	return err == nil
}

// attachTerminal gives the command a terminal of its own, which handles what is typed. The container's terminal still
// handles what is printed, so that a result has no carriage returns.
func (s *streams) attachTerminal(command *exec.Cmd, stdout, stderr io.Writer) error {
	master, terminal, err := pty.Open()
	if err != nil {
		return fmt.Errorf("tty: %w", err)
	}
	if _, err := adjust(terminal, func(mode *unix.Termios) { mode.Oflag &^= unix.OPOST }); err != nil {
		return err
	}
	restore, err := adjust(os.Stdin, func(mode *unix.Termios) {
		mode.Iflag &^= unix.ICRNL | unix.IXON
		mode.Lflag &^= unix.ECHO | unix.ICANON | unix.ISIG | unix.IEXTEN
	})
	if err != nil {
		return err
	}
	stopResizing := followSize(terminal)
	s.release = func() {
		stopResizing()
		restore()
	}
	master, err = withDeadlines(master)
	if err != nil {
		return err
	}
	command.Stdin, command.Stdout, command.Stderr = terminal, terminal, terminal
	if file, isFile := stderr.(*os.File); isFile {
		command.Stderr = file // It is a terminal too, and stays out of the result.
	}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	s.relay(terminal, master, stdout)
	go func() { _, _ = io.Copy(master, os.Stdin) }()
	return nil
}

func adjust(terminal *os.File, change func(*unix.Termios)) (restore func(), err error) {
	descriptor := int(terminal.Fd())
	before, err := unix.IoctlGetTermios(descriptor, unix.TCGETS)
	if err != nil {
		return nil, fmt.Errorf("tty: %w", err)
	}
	after := *before
	change(&after)
	if err := unix.IoctlSetTermios(descriptor, unix.TCSETS, &after); err != nil {
		return nil, fmt.Errorf("tty: %w", err)
	}
	return func() { _ = unix.IoctlSetTermios(descriptor, unix.TCSETS, before) }, nil
}

func followSize(terminal *os.File) (stop func()) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	_ = pty.InheritSize(os.Stdin, terminal) // A terminal works without a size.
	go func() {
		for range resized {
			_ = pty.InheritSize(os.Stdin, terminal)
		}
	}()
	return func() {
		signal.Stop(resized)
		close(resized)
	}
}

// withDeadlines replaces a file that blocks, and so takes no deadline.
func withDeadlines(blocking *os.File) (*os.File, error) {
	defer blocking.Close() //nolint:errcheck // Its copy stays open.
	descriptor, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = unix.SetNonblock(descriptor, true)
	}
	if err != nil {
		return nil, fmt.Errorf("tty: %w", err)
	}
	return os.NewFile(uintptr(descriptor), blocking.Name()), nil
}
