package harness

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// StartProvider runs npm's oidc-provider, and gives its issuer.
func StartProvider(t *testing.T, scriptPath string, claimsInIDToken bool, redirects ...string) string {
	cache, _ := os.UserCacheDir()
	demanded := os.Getenv("WAKELINE_OIDC_PROVIDER")
	folder := cmp.Or(demanded, filepath.Join(cache, "wakeline", "oidc-provider"))
	_, noNode := exec.LookPath("node")
	_, noPackage := os.Stat(filepath.Join(folder, "node_modules", "oidc-provider"))
	if err := errors.Join(noNode, noPackage); err != nil {
		require.Empty(t, demanded, "%v", err)
		t.Skip("needs Node, and scripts/install-oidc-provider")
	}
	script, err := os.ReadFile(scriptPath)
	require.NoError(t, err)
	port := fmt.Sprint(FreePort(t))
	node := exec.Command("node", append([]string{"--input-type=module", "--eval", string(script), port}, redirects...)...)
	node.Dir = folder
	node.Env = append(os.Environ(), fmt.Sprint("CLAIMS_IN_ID_TOKEN=", claimsInIDToken))
	node.Stderr = t.Output()
	require.NoError(t, node.Start())
	t.Cleanup(func() { _, _ = node.Process.Kill(), node.Wait() })
	issuer := "http://127.0.0.1:" + port
	Eventually(t, "the provider answers", func() bool {
		response, err := http.Get(issuer)
		return err == nil && response.Body.Close() == nil
	})
	return issuer
}
