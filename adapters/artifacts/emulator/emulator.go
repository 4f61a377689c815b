// Package emulator starts stand-ins for Azure's and Google's stores on loopback, for tests.
// scripts/install-store-emulators installs them.
package emulator

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

// The account of Azurite. The key is base64.
const (
	Account    = "wakeline"
	AccountKey = "b25seSBmb3IgdGVzdHM="
)

// Server is an emulator's process.
type Server struct {
	// URL has no path.
	URL     string
	process *exec.Cmd
	folder  string
}

// StartAzurite takes some seconds. It gives exec.ErrNotFound unless azurite-blob is in PATH.
func StartAzurite() (*Server, error) {
	return start("successfully listens", func(port string) *exec.Cmd {
		command := exec.Command("azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", port, "--silent", "--disableTelemetry")
		command.Env = append(os.Environ(), "AZURITE_ACCOUNTS="+Account+":"+AccountKey)
		return command
	})
}

// StartFakeGCS keeps objects in memory. It gives exec.ErrNotFound unless fake-gcs-server is in PATH.
func StartFakeGCS() (*Server, error) {
	return start("server started", func(port string) *exec.Cmd {
		return exec.Command("fake-gcs-server", "-scheme", "http", "-host", "127.0.0.1", "-port", port, "-backend", "memory")
	})
}

var errEnded = errors.New("the emulator ended before it listened")

// start tries again if another process takes the port first.
func start(ready string, command func(port string) *exec.Cmd) (server *Server, err error) {
	for range 3 {
		server, err = startOnce(ready, command)
		if !errors.Is(err, errEnded) {
			break
		}
	}
	return server, err
}

func startOnce(ready string, command func(port string) *exec.Cmd) (*Server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	s := &Server{URL: "http://127.0.0.1:" + port, process: command(port)}
	output, err := s.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	s.folder, err = os.MkdirTemp("", "emulator-")
	if err != nil {
		return nil, err
	}
	s.process.Dir, s.process.Stderr = s.folder, s.process.Stdout
	if err := s.process.Start(); err != nil {
		return nil, errors.Join(err, os.Remove(s.folder))
	}
	var said []string
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.Contains(lines.Text(), ready) {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return s, nil
		}
		said = append(said, lines.Text())
	}
	s.Stop()
	return nil, fmt.Errorf("%w: %s", errEnded, strings.Join(said, "\n"))
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

// Stop ends the process, and removes what it has stored.
func (s *Server) Stop() {
	_ = s.process.Process.Kill()
	_ = s.process.Wait()
	_ = os.RemoveAll(s.folder)
}

// CreateContainer is for Azurite. The client that it gives has the account's key.
func (s *Server) CreateContainer(ctx context.Context, name string) (*container.Client, error) {
	key, err := container.NewSharedKeyCredential(Account, AccountKey)
	if err != nil {
		return nil, err
	}
	client, err := container.NewClientWithSharedKeyCredential(s.URL+"/"+Account+"/"+name, key, nil)
	if err != nil {
		return nil, err
	}
	_, err = client.Create(ctx, nil)
	return client, err
}

// CreateBucket is for fake-gcs-server.
func (s *Server) CreateBucket(name string) error {
	response, err := http.Post(s.URL+"/storage/v1/b", "application/json", strings.NewReader(`{"name": "`+name+`"}`))
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("create bucket %s: %s", name, response.Status)
	}
	return errors.Join(err, response.Body.Close())
}
