package shim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

// A step's shim and the saver talk over a socket, and take turns. The shim connects before its command starts, and sends
// one byte once that has ended. The saver then asks for each output, and gets an error's number as one byte, or zero with
// the open file. So nothing is copied, and none of the work falls on the step's memory. Its last request has the outcome.

const (
	commandSucceeded byte = iota
	commandFailed
)

// saverRequest has Open, unless it is the last.
type saverRequest struct {
	Open    *string `json:"open,omitempty"`
	Saved   []Saved `json:"saved,omitempty"`
	Problem string  `json:"problem,omitempty"`
}

// addTo is for the last request.
func (r saverRequest) addTo(report *protocol.Report) {
	for _, saved := range r.Saved {
		report.Artifacts, report.Checksums = append(report.Artifacts, saved.Name), append(report.Checksums, saved.Checksum)
	}
	report.Problem = cmp.Or(report.Problem, r.Problem)
}

// saverLink is the step's end of the socket.
type saverLink struct {
	*net.UnixConn
	isLost bool
}

// joinSaver waits for the saver's container, which may start after the step's.
func (s *step) joinSaver() (*saverLink, error) {
	link, err := dialSaver(s.Saving.Socket, s.signals.stopped)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(s.MessagePath, []byte(protocol.Joined), 0o666); err != nil {
		complain(err) // The report cannot be written either, and Wakeline says so.
	}
	return link, nil
}

func dialSaver(socket string, stopped <-chan struct{}) (*saverLink, error) {
	for {
		connection, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
		if err == nil {
			return &saverLink{UnixConn: connection}, nil
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-stopped:
			return nil, fmt.Errorf("stopped while it waited for the container that saves its outputs: %w", err)
		}
	}
}

// handOver opens what the saver asks for, until that is done.
func (l *saverLink) handOver(failed bool) saverRequest {
	ended := commandSucceeded
	if failed {
		ended = commandFailed
	}
	_, err := l.Write([]byte{ended})
	for requests := json.NewDecoder(l); err == nil; {
		var request saverRequest
		err = requests.Decode(&request)
		if err != nil {
			break
		}
		if request.Open == nil {
			return request
		}
		err = l.sendFile(*request.Open)
	}
	l.isLost = true
	return saverRequest{Problem: "the container that saves the outputs ended too early"}
}

func (l *saverLink) sendFile(path string) error {
	file, err := openOutput(path)
	if err != nil {
		number, _ := errors.AsType[syscall.Errno](err)
		_, err = l.Write([]byte{byte(max(number, 1))})
		return err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	_, _, err = l.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(file.Fd())), nil)
	return err
}

// stepLink is the saver's end of the socket.
type stepLink struct{ *net.UnixConn }

// awaitCommand gives an error if the step's container is killed first.
func (l stepLink) awaitCommand() (failed bool, err error) {
	var ended [1]byte
	_, err = l.Read(ended[:])
	return ended[0] == commandFailed, err
}

// open is an Opener.
func (l stepLink) open(path string) (*os.File, error) {
	if err := l.request(saverRequest{Open: &path}); err != nil {
		return nil, err
	}
	var number [1]byte
	control := make([]byte, syscall.CmsgSpace(4))
	_, size, _, _, err := l.ReadMsgUnix(number[:], control)
	if err != nil {
		return nil, err
	}
	if number[0] != 0 {
		return nil, &os.PathError{Op: "open", Path: path, Err: syscall.Errno(number[0])}
	}
	messages, err := syscall.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) != 1 {
		return nil, fmt.Errorf("%s was not handed over by the step's container", path)
	}
	descriptors, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(descriptors[0]), path), nil
}

func (l stepLink) request(request saverRequest) error { return json.NewEncoder(l).Encode(request) }
