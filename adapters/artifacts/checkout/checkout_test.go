package checkout

import (
	"cmp"
	"crypto/ed25519"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	sshserver "github.com/gliderlabs/ssh"
	"github.com/go-git/go-git/v5/plumbing/transport"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/wakeline/wakeline/adapters/artifacts"
	"github.com/wakeline/wakeline/events"
)

func shell(t *testing.T, folder, script string) string {
	t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = folder
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com"}
	said, err := command.CombinedOutput()
	require.NoError(t, err, "%s", said)
	return strings.TrimSpace(string(said))
}

// repositories makes a folder of them. The file "version" says which commit is checked out.
func repositories(t *testing.T) string {
	folder := t.TempDir()
	shell(t, folder, `
		commit() { echo $1 >version; git add version; git commit -qm $1; }
		git init -q --bare empty
		link() { ln -s /usr/bin/python3 python; ln -s ../../nowhere up; git add python up; }
		git init -q -b main library; cd library; link; commit pinned; pinned=$(git rev-parse HEAD); commit newer; cd ..
		git init -q -b main project; cd project
		link; commit one; git tag -a v1 -m v1
		git checkout -qb feature/x; commit feature
		git checkout -q --detach; commit proposal; git update-ref refs/pull/1/head HEAD
		git checkout -q main
		git config -f .gitmodules submodule.library.path library; git config -f .gitmodules submodule.library.url ../library
		git add .gitmodules; git update-index --add --cacheinfo 160000,$pinned,library; commit two`)
	return folder
}

func gitServer(t *testing.T, folder string, admit func(http.ResponseWriter, *http.Request) bool) *httptest.Server {
	program, err := exec.LookPath("git")
	require.NoError(t, err)
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + folder, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if admit == nil || admit(w, r) {
			backend.ServeHTTP(w, r)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// load reads each secret as its own key.
func load(t *testing.T, source events.Git) (string, error) {
	client := artifacts.Client{Git: Clone, Secret: func(key events.SecretKey) (string, error) { return key.Key, nil }}
	destination := filepath.Join(t.TempDir(), "source")
	return destination, client.Load(t.Context(), events.Artifact{Location: events.Location{Git: &source}}, destination)
}

func TestWhatIsCheckedOut(t *testing.T) {
	folder := repositories(t)
	url := gitServer(t, folder, nil).URL
	const version, commits = "cat version", "cat version; git rev-list --count HEAD"
	for name, test := range map[string]struct {
		source       events.Git
		script, want string
	}{
		"the default branch": {events.Git{}, "cat version library/version; git status --short; git -C library log --format=%s", "two pinned pinned"},
		"no submodules":      {events.Git{DisableSubmodules: true}, "cat version; ls library", "two"},
		"a tag":              {events.Git{Revision: "v1"}, "cat version; git status --short", "one"},
		"a commit":           {events.Git{Revision: shell(t, folder, "git -C project rev-parse --short feature/x")}, version, "feature"},
		"a branch revision":  {events.Git{Revision: "feature/x"}, version, "feature"},
		"HEAD":               {events.Git{Revision: "HEAD~1"}, version, "one"},
		"a branch":           {events.Git{Branch: "feature/x"}, "git branch --show-current", "feature/x"},
		"a single branch":    {events.Git{Branch: "feature/x", SingleBranch: true}, "git branch -r", "origin/feature/x"},
		"a depth":            {events.Git{Depth: 1}, commits, "two 1"},
		"a shallow branch":   {events.Git{Depth: 1, Revision: "feature/x"}, commits, "feature 1"},
		"a shallow tag":      {events.Git{Depth: 1, Revision: "v1"}, version, "one"},
		"a fetched ref":      {events.Git{Fetch: []string{"refs/pull/1/head:refs/pull/1/head"}, Revision: "refs/pull/1/head"}, version, "proposal"},
		"links as they are":  {events.Git{}, "readlink python library/python up", "/usr/bin/python3 /usr/bin/python3 ../../nowhere"},
		"an empty one":       {events.Git{Repo: "/empty", Revision: "trunk"}, "git branch --show-current; git remote", "trunk origin"},
	} {
		t.Run(name, func(t *testing.T) {
			test.source.Repo, test.source.InsecureSkipTLS = url+cmp.Or(test.source.Repo, "/project"), true
			destination, err := load(t, test.source)
			require.NoError(t, err)
			assert.Equal(t, strings.Fields(test.want), strings.Fields(shell(t, destination, test.script)))
		})
	}
	for want, source := range map[string]events.Git{
		"unknown authority":           {},
		`revision "v9"`:               {InsecureSkipTLS: true, Revision: "v9"},
		"singleBranch needs a branch": {SingleBranch: true},
	} {
		source.Repo = url + "/project"
		_, err := load(t, source)
		assert.ErrorContains(t, err, want)
	}
}

func TestAPasswordGoesOnlyToTheRepositorysHost(t *testing.T) {
	folder := repositories(t)
	var requests atomic.Int32
	own := gitServer(t, folder, func(w http.ResponseWriter, r *http.Request) bool {
		user, password, _ := r.BasicAuth()
		switch {
		case requests.Add(1) == 1:
			w.WriteHeader(http.StatusBadGateway)
		case user != "someone" || password != "right":
			http.Error(w, "not "+password, http.StatusUnauthorized)
		default:
			return true
		}
		return false
	})
	source := events.Git{Repo: own.URL + "/project", InsecureSkipTLS: true}
	source.UsernameSecret, source.PasswordSecret = &events.SecretKey{Key: "someone"}, &events.SecretKey{Key: "right\n"}
	_, err := load(t, source)
	require.NoError(t, err, "a busy server is tried again, and a submodule beside the repository gets the password")

	other := gitServer(t, folder, func(_ http.ResponseWriter, r *http.Request) bool {
		return assert.Empty(t, r.Header.Get("Authorization"))
	})
	moveLibrary := func(to string) {
		shell(t, folder, "cd project; git config -f .gitmodules submodule.library.url "+to+"/library; git commit -qm move .gitmodules")
	}
	moveLibrary(other.URL)
	destination, err := load(t, source)
	require.NoError(t, err)
	assert.FileExists(t, filepath.Join(destination, "library/version"))

	moveLibrary(folder)
	_, err = load(t, source)
	assert.ErrorContains(t, err, "names a local one")

	source.PasswordSecret.Key = "hidden"
	_, err = load(t, source)
	assert.ErrorContains(t, err, "authentication required: not ***")
}

func newKey(t *testing.T) (ssh.Signer, *events.SecretKey) {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	return signer, &events.SecretKey{Key: string(pem.EncodeToMemory(block))}
}

func TestSSH(t *testing.T) {
	folder := repositories(t)
	hostKey, _ := newKey(t)
	userKey, secret := newKey(t)
	server := &sshserver.Server{
		HostSigners: []sshserver.Signer{hostKey},
		PublicKeyHandler: func(ctx sshserver.Context, key sshserver.PublicKey) bool {
			return ctx.User() == "deploy" && sshserver.KeysEqual(key, userKey.PublicKey())
		},
		Handler: func(session sshserver.Session) {
			command := exec.Command("git", "upload-pack", filepath.Join(folder, session.Command()[1]))
			command.Stdin, command.Stdout = session, session
			_ = command.Run() // The client reports a failure.
		},
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	defer func() { assert.NoError(t, server.Close()) }()

	source := events.Git{Repo: "ssh://deploy@" + listener.Addr().String() + "/project", SSHPrivateKeySecret: secret}
	knownHosts := filepath.Join(t.TempDir(), "known_hosts")
	t.Setenv("SSH_KNOWN_HOSTS", knownHosts)
	_, err = load(t, source)
	assert.ErrorContains(t, err, "host key of 127.0.0.1 is not known")

	knowing := func(key ssh.Signer) error {
		require.NoError(t, os.WriteFile(knownHosts, []byte(knownhosts.Line([]string{listener.Addr().String()}, key.PublicKey())), 0o600))
		_, err := load(t, source)
		return err
	}
	assert.NoError(t, knowing(hostKey))
	assert.ErrorContains(t, knowing(userKey), "key mismatch")
	source.InsecureIgnoreHostKey = true
	assert.NoError(t, knowing(userKey))
}

func TestThePublishedHostKeysServeWithoutKnownHosts(t *testing.T) {
	t.Setenv("SSH_KNOWN_HOSTS", filepath.Join(t.TempDir(), "none"))
	key, _ := newKey(t)
	for host := range publishedKeys {
		// This only prepares a connection.
		auth, err := access{key: key}.overSSH(&transport.Endpoint{Host: host})
		require.NoError(t, err)
		assert.Error(t, auth.(*gitssh.PublicKeys).HostKeyCallback(host, nil, key.PublicKey()), "no other key passes for %s", host)
	}
}
