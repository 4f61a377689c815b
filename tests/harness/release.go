package harness

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Release gives the folder of the last release's programs, with its source in source. The first call on a machine
// builds them. In a clone that lacks the release's commit, it skips the test.
func Release(t *testing.T) string {
	const commitIsAbsent = 3
	folder, err := exec.CommandContext(t.Context(), "../../scripts/build-release").Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		if exit.ExitCode() == commitIsAbsent {
			t.Skipf("%s", exit.Stderr)
		}
		t.Fatalf("%s", exit.Stderr)
	}
	require.NoError(t, err)
	return strings.TrimSpace(string(folder))
}
