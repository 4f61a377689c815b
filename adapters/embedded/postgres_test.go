package embedded

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
)

func TestAStartWaitsForAsLongAsAnEarlierServerHoldsTheFolder(t *testing.T) {
	parent := t.TempDir()
	first, err := Start(t.Context(), parent, zerolog.Nop())
	require.NoError(t, err)
	first.Stop()
	holder := exec.CommandContext(t.Context(), "sleep", "600")
	holder.SysProcAttr = &syscall.SysProcAttr{Credential: first.account}
	require.NoError(t, holder.Start())
	require.NoError(t, os.WriteFile(filepath.Join(parent, "postgres", "postmaster.pid"), fmt.Appendln(nil, holder.Process.Pid), 0o644))

	exits := 0
	second, err := Start(t.Context(), parent, zerolog.New(nil).Hook(zerolog.HookFunc(func(*zerolog.Event, zerolog.Level, string) {
		exits++
		if exits > toleratedExits {
			_, _ = holder.Process.Kill(), holder.Wait()
		}
	})))
	require.NoError(t, err)
	second.Stop()
	require.Greater(t, exits, toleratedExits)
}
