package shim_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/shim"
	"github.com/wakeline/wakeline/shim/protocol"
)

type member struct {
	protocol.Member
	script string
}

// runSet runs the members in the current folder, and gives their exit codes and termination messages.
func runSet(t *testing.T, members ...member) ([]int, []string) {
	codes, messages := make([]int, len(members)), make([]string, len(members))
	var all sync.WaitGroup
	for i, m := range members {
		all.Go(func() {
			m.Folder = "."
			instructions := protocol.Instructions{Member: &m.Member, MessagePath: m.Name + ".message", MessageBytes: 2048}
			if m.Name == "main" {
				instructions.CaptureResult, instructions.Files = true, []protocol.File{{Name: "order", Path: "order"}}
			}
			codes[i] = shim.Run(instructions, []string{"sh", "-c", m.script}, io.Discard)
			message, err := os.ReadFile(instructions.MessagePath)
			assert.NoError(t, err)
			messages[i] = string(message)
		})
	}
	all.Wait()
	return codes, messages
}

func TestMembersRunInOrderAndMainReadsLast(t *testing.T) {
	t.Chdir(t.TempDir())
	codes, messages := runSet(t,
		member{protocol.Member{Name: "last", Dependencies: []string{"main"}}, "printf c >>order"},
		member{protocol.Member{Name: "main", Dependencies: []string{"first"}, Retries: 5, Outlasts: []string{"first", "last"}}, "printf b >>order; cat order; grep -q bb order"},
		member{protocol.Member{Name: "first"}, "printf a >>order"},
	)
	assert.Equal(t, []int{0, 0, 0}, codes)
	report, err := protocol.ParseMessage(messages[1])
	require.NoError(t, err)
	assert.Equal(t, protocol.Report{Result: new("abb"), Parameters: map[string]string{"order": "abbc"}}, report)
}

func TestAMemberFailsWithItsDependencysCode(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("killed.exit", nil, 0o600), "a member that is killed leaves its file empty and unlocked")
	codes, messages := runSet(t,
		member{protocol.Member{Name: "a", Retries: 2}, "printf a >>order; exit 3"},
		member{protocol.Member{Name: "b", Dependencies: []string{"a"}, Retries: 2}, "printf b >>order"},
		member{protocol.Member{Name: "c", Dependencies: []string{"killed"}}, "printf c >>order"},
	)
	assert.Equal(t, []int{3, 3, 137}, codes)
	assert.Equal(t, []string{protocol.Joined, protocol.DependencyFailed + "a", protocol.DependencyFailed + "killed"}, messages)
	order, err := os.ReadFile("order")
	require.NoError(t, err)
	assert.Equal(t, "aaa", string(order))
}

func TestAMemberThatIsStoppedIsNotRetriedAndWaitsForNobody(t *testing.T) {
	t.Chdir(t.TempDir())
	codes, _ := runSet(t, member{protocol.Member{Name: "a", Retries: 2, Outlasts: []string{"absent"}}, "printf a >>order; kill $PPID; exec sleep 600"})
	assert.Equal(t, []int{143}, codes)
	order, err := os.ReadFile("order")
	require.NoError(t, err)
	assert.Equal(t, "a", string(order))
}

func TestProgressNeverHoldsAStepUp(t *testing.T) {
	folder := t.TempDir()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var report protocol.Report
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&report))
		assert.Equal(t, protocol.Report{Interim: true, Progress: "2/9"}, report)
		assert.NoError(t, os.WriteFile(filepath.Join(folder, "heard"), nil, 0o600))
		<-r.Context().Done() // It never answers.
	}))
	defer server.Close()
	_, report := run(t, protocol.Instructions{ProgressPath: "progress", UploadURL: server.URL}, "sh", "-c",
		`printf '1/9\n2/9\n' >progress; until [ -e "$0/heard" ]; do sleep 0.05; done; (seq 1000; printf ' 7/9\r\n10/9\n-1/9\n0/0\n8/9 done\n') >>progress`, folder)
	assert.Equal(t, protocol.Report{Progress: "7/9"}, report)
}
