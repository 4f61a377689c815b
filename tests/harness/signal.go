package harness

import (
	"syscall"

	"github.com/stretchr/testify/require"
)

// Signal sends the process a signal, if it is running.
func (s *Server) Signal(signal syscall.Signal) {
	if s.process != nil {
		require.NoError(s.T, s.process.Process.Signal(signal))
	}
}
