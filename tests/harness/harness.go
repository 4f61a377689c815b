// Package harness starts the real wakeline program for end-to-end tests, and waits on its histories.
package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/client"
	"github.com/wakeline/wakeline/domain/spec"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/projections"
)

// Patience is how long a test waits for what must happen. It is reached only by a failure.
const Patience = 4 * time.Minute

// Program is the binary that Main has built.
var Program string

// Main builds the program, and runs a package's tests.
func Main(m *testing.M) int {
	folder, err := os.MkdirTemp("", "wakeline-program-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder) //nolint:errcheck // It is a temporary folder.
	Program = filepath.Join(folder, "wakeline")
	build := exec.Command("go", "build", "-o", Program, "github.com/wakeline/wakeline/cmd/wakeline")
	if said, err := build.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "%s%v\n", said, err)
		return 1
	}
	return m.Run()
}

var nextPort = make(chan int, 1)

func init() { nextPort <- 20_000 + os.Getpid()%100*100 }

// FreePort is below the range that outgoing connections draw from, so it stays free across a restart.
func FreePort(t *testing.T) int {
	port := <-nextPort
	defer func() { nextPort <- port + 1 }()
	for ; ; port++ {
		// An abstract socket keeps other test processes off the port while nothing listens on it.
		claim, err := net.Listen("unix", fmt.Sprint("@wakeline-test-port-", port))
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		}
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, claim.Close()) })
		if !IsTaken("127.0.0.1", port) {
			return port
		}
	}
}

// IsTaken reports whether something listens at the address.
func IsTaken(host string, port int) bool {
	// A process that was forked meanwhile would go on listening until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", fmt.Sprint(host, ":", port))
	if err == nil {
		err = listener.Close()
	}
	return errors.Is(err, syscall.EADDRINUSE)
}

// Server is one Wakeline process, which a test may kill and start again.
type Server struct {
	*client.Client
	T         *testing.T
	program   string
	arguments []string
	logPath   string
	process   *exec.Cmd
	exit      chan error
}

// Start runs the program with arguments that make it serve at port with the token "test".
func Start(t *testing.T, port int, namespace string, arguments ...string) *Server {
	return StartProgram(t, Program, port, namespace, arguments...)
}

// StartProgram is Start for another build.
func StartProgram(t *testing.T, program string, port int, namespace string, arguments ...string) *Server {
	c := &client.Client{Server: fmt.Sprint("http://127.0.0.1:", port), Token: "test", Namespace: namespace}
	return start(t, program, c, arguments)
}

// StartFor runs the program with arguments that make it serve a client, whose token becomes admin's.
func StartFor(t *testing.T, c *client.Client, arguments ...string) *Server {
	return start(t, Program, c, arguments)
}

func start(t *testing.T, program string, c *client.Client, arguments []string) *Server {
	s := &Server{Client: c, T: t, program: program, arguments: append(arguments, "--token", c.Token)}
	s.logPath = filepath.Join(t.TempDir(), "log")
	t.Cleanup(func() {
		if s.process != nil {
			s.Stop()
		}
		if t.Failed() {
			log, _ := os.ReadFile(s.logPath)
			t.Logf("the end of Wakeline's log:\n%s", log[max(0, len(log)-4000):])
		}
	})
	s.Restart()
	return s
}

// Restart starts the process, and waits until it is ready.
func (s *Server) Restart() {
	log, err := os.OpenFile(s.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(s.T, err)
	s.process = exec.Command(s.program, s.arguments...)
	s.process.Stdout, s.process.Stderr = log, log
	require.NoError(s.T, s.process.Start())
	require.NoError(s.T, log.Close())
	process, exit := s.process, make(chan error, 1)
	s.exit = exit
	go func() { exit <- process.Wait() }()
	Eventually(s.T, "Wakeline is ready", func() bool {
		if len(exit) > 0 {
			s.process = nil
			s.T.Fatalf("Wakeline has exited before it was ready: %v", <-exit)
		}
		_, err := client.Call[struct{}](context.Background(), s.Client, http.MethodGet, "/readyz", nil, nil)
		return err == nil
	})
}

// Log is all that the process has printed.
func (s *Server) Log() string {
	log, err := os.ReadFile(s.logPath)
	require.NoError(s.T, err)
	return string(log)
}

// As is the same server for the bearer of another token, or in another namespace.
func (s *Server) As(token, namespace string) *Server {
	return &Server{Client: &client.Client{Server: s.Server, Token: token, Namespace: namespace, Transport: s.Transport}, T: s.T}
}

// Kill is kill -9.
func (s *Server) Kill() {
	require.NoError(s.T, s.process.Process.Kill())
	require.Error(s.T, <-s.exit)
	s.process = nil
}

// Stop shuts the process down gracefully, which must succeed.
func (s *Server) Stop() {
	require.NoError(s.T, s.process.Process.Signal(syscall.SIGTERM))
	require.NoError(s.T, <-s.exit)
	s.process = nil
}

// Eventually is for what gives no signal to wait on.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for giveUpAt := time.Now().Add(Patience); !holds(); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(giveUpAt), "gave up waiting until %s", what)
	}
}

// Apply creates a manifest of any of Argo's kinds from YAML.
func (s *Server) Apply(manifest string) client.Object {
	s.T.Helper()
	object, err := s.TryApply(manifest)
	require.NoError(s.T, err)
	return object
}

// TryApply sends the manifest as it is written, faults and all.
func (s *Server) TryApply(manifest string) (client.Object, error) {
	s.T.Helper()
	documents, err := spec.ReadDocuments([]byte(manifest))
	require.NoError(s.T, err)
	var asJSON json.RawMessage
	require.NoError(s.T, documents[0].Decode(&asJSON).Err())
	return s.Create(s.T.Context(), events.Kind(documents[0].Kind()), asJSON)
}

// History is a stream's records so far.
type History []events.Record

// Of gives the events of one type.
func Of[E events.Event](history History) (found []E) {
	for _, record := range history {
		if event, is := record.Event.(E); is {
			found = append(found, event)
		}
	}
	return found
}

// TimesOf gives when the events of one type were recorded.
func TimesOf[E events.Event](history History) (times []time.Time) {
	for _, record := range history {
		if _, is := record.Event.(E); is {
			times = append(times, record.Time)
		}
	}
	return times
}

// Names gives, in their order, the types of the events that are among those named.
func (h History) Names(among ...string) (names []string) {
	for _, record := range h {
		if name := events.Name(record.Event); len(among) == 0 || slices.Contains(among, name) {
			names = append(names, name)
		}
	}
	return names
}

// Until follows an object's history until it satisfies done.
func (s *Server) Until(kind events.Kind, name string, done func(History) bool) (history History) {
	s.T.Helper()
	ctx, cancel := context.WithTimeout(s.T.Context(), Patience)
	defer cancel()
	for reader := s.History(kind, name, ""); len(history) == 0 || !done(history); {
		err := reader.Await(ctx, func(entry projections.Entry) { history = append(history, entry.Record()) })
		require.NoError(s.T, err, "waiting on %s, whose history is %v", name, history.Names())
	}
	return history
}

// Has is satisfied by count events of one type.
func Has[E events.Event](count int) func(History) bool {
	return func(history History) bool { return len(Of[E](history)) >= count }
}

// Finished is satisfied by a workflow's end that no retry has followed.
func Finished(history History) bool {
	return len(history.Names("WorkflowSucceeded", "WorkflowFailed", "WorkflowErrored")) > len(history.Names("WorkflowRetried"))
}

// Finish waits for a workflow's end, and gives its status as the API shows it.
func (s *Server) Finish(name string) (projections.WorkflowStatus, History) {
	s.T.Helper()
	history := s.Until(events.KindWorkflow, name, Finished)
	return s.Status(name), history
}

// Status is a workflow's, as the API shows it.
func (s *Server) Status(name string) projections.WorkflowStatus {
	s.T.Helper()
	workflow, err := client.Call[projections.Workflow](s.T.Context(), s.Client, http.MethodGet,
		s.Route(events.KindWorkflow, name), nil, nil)
	require.NoError(s.T, err)
	return workflow.Status
}

// Node finds a node by its display name, or fails.
func Node(t *testing.T, status projections.WorkflowStatus, displayName string) *projections.Node {
	t.Helper()
	for _, node := range status.Nodes {
		if node.DisplayName == displayName {
			return node
		}
	}
	require.FailNow(t, "no such node", "%s, in a workflow that is %s: %s", displayName, status.Phase, status.Message)
	return nil
}
