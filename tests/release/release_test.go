//go:build soak

package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func run(t *testing.T, folder, line string, variables ...string) string {
	command := exec.Command("bash", "-euo", "pipefail", "-c", line)
	command.Dir, command.Env = folder, append(os.Environ(), variables...)
	printed, err := command.CombinedOutput()
	require.NoError(t, err, "%s\n%s", line, printed)
	return string(printed)
}

func checkout(t *testing.T) string {
	path, err := filepath.Abs("../..")
	require.NoError(t, err)
	return path
}

func assertRunsWorkflows(t *testing.T, folder, program, examples string) {
	data := "WAKELINE_DATA_DIR=" + t.TempDir()
	assert.Contains(t, run(t, folder, program+" run "+examples+"/diamond.yaml", data), "5 words")
	assert.Contains(t, run(t, folder, program+" run "+examples+"/artifacts.yaml", data), "Counting: 3 words")
}

func TestAReleaseIsWholeAndItsArchiveRunsWorkflows(t *testing.T) {
	dist, elsewhere, own := t.TempDir(), t.TempDir(), "linux-"+runtime.GOARCH
	run(t, checkout(t), "make release TAG=v1.2.3 REGISTRY=registry.example/team CLIENT_PLATFORMS=darwin/arm64 PLATFORMS=linux/"+runtime.GOARCH+" DIST="+dist)
	checked := run(t, dist, "sha256sum --check SHA256SUMS")
	for _, name := range []string{
		"wakeline-image-" + own + ".tar", "wakeline-shim-image-" + own + ".tar", "wakeline-v1.2.3-chart.tgz", "wakeline-v1.2.3-darwin-arm64.tar.gz",
		"wakeline-v1.2.3-" + own + ".tar.gz", "wakeline-v1.2.3-" + own + ".wakeline-shim.cdx.json",
	} {
		assert.Contains(t, checked, name+": OK")
	}
	assert.Contains(t, run(t, dist, "cat wakeline-v1.2.3-"+own+".wakeline.cdx.json"), "pkg:golang/github.com/jackc/pgx")
	assert.Contains(t, run(t, dist, "helm template wakeline-v1.2.3-chart.tgz --set postgres.bundled.enabled=true"), "registry.example/team/wakeline:v1.2.3")

	run(t, elsewhere, "tar -xzf "+filepath.Join(dist, "wakeline-v1.2.3-"+own+".tar.gz"))
	assert.Contains(t, run(t, elsewhere, "wakeline-v1.2.3/wakeline version"), "wakeline v1.2.3")
	assertRunsWorkflows(t, elsewhere, "wakeline-v1.2.3/wakeline", "wakeline-v1.2.3/examples")
}

// It installs the last commit, from a git URL that stands for the module's own.
func TestGoInstallGivesAProgramThatRunsWorkflows(t *testing.T) {
	const module = "github.com/wakeline/wakeline"
	elsewhere := t.TempDir()
	run(t, elsewhere, "cp -r "+checkout(t)+"/examples . && go install "+module+"/cmd/wakeline@$(git -C "+checkout(t)+" rev-parse HEAD)",
		"GOBIN="+elsewhere, "GOPRIVATE="+module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+checkout(t)+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	assertRunsWorkflows(t, elsewhere, "./wakeline", "examples")
}
