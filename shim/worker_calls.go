package shim

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"github.com/wakeline/wakeline/shim/protocol"
)

const (
	// mostCalls is how many may overlap. Beyond that, news gathers for the next.
	mostCalls = 3
	// callTimeout is for a connection that has died without a word.
	callTimeout = protocol.LongestWait + 25*time.Second
	// After a failure the next call waits, twice as long each time.
	shortestCallWait, longestCallWait = 25 * time.Millisecond, 2 * time.Second

	maxRefusalBytes = 512
)

// reply is what has come of a call.
type reply struct {
	call   protocol.Call
	line   *http.Client
	answer protocol.Answer
	err    error
	// refused says that the error is Wakeline's answer, and no passing fault.
	refused bool
}

// calls makes a worker's calls, and paces them.
type calls struct {
	url, token string
	replies    chan reply
	ctx        context.Context
	cancel     context.CancelFunc
	// lines are those not in use. Each has one connection, so that it stays with the replica that it has found.
	lines []*http.Client

	sequence          int64
	redials, failures int
	// due is zero while there is no reason to call.
	due, notBefore, lastAt time.Time
	complainedAt           time.Time
}

func newCalls(url, token string) *calls {
	c := &calls{url: url, token: token, replies: make(chan reply, mostCalls)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	for range mostCalls {
		c.lines = append(c.lines, &http.Client{Timeout: callTimeout, Transport: callbackTransport()})
	}
	return c
}

func (c *calls) close() {
	c.cancel()
	for _, line := range c.lines {
		line.CloseIdleConnections()
	}
}

func (c *calls) dueIn(wait time.Duration) { c.due = earliest(c.due, time.Now().Add(wait)) }

// nextAt is zero if no call is due, or none can be made.
func (c *calls) nextAt() time.Time {
	if c.due.IsZero() || len(c.lines) == 0 {
		return time.Time{}
	}
	return latest(c.due, c.notBefore)
}

func (c *calls) make(call protocol.Call) {
	c.sequence++
	call.Sequence, call.Redials = c.sequence, c.redials
	c.due, c.lastAt = time.Time{}, time.Now()
	line := c.lines[len(c.lines)-1]
	c.lines = c.lines[:len(c.lines)-1]
	go func() {
		made := reply{call: call, line: line}
		made.refused, made.err = c.post(line, call, &made.answer)
		c.replies <- made
	}()
}

func (c *calls) isLast(r reply) bool { return r.call.Sequence == c.sequence }

// settle frees a call's line, and has it made again if it must be. A later call has said all that an earlier one has.
func (c *calls) settle(r reply) {
	if r.err != nil || r.answer.Redial {
		r.line.CloseIdleConnections()
	}
	c.lines = append(c.lines, r.line)
	if !c.isLast(r) {
		return
	}
	switch {
	case r.err != nil:
		// Wakeline reads this line when a worker is silent.
		if time.Since(c.complainedAt) >= protocol.UndeliveredEvery {
			c.complainedAt = time.Now()
			fmt.Fprintln(os.Stderr, protocol.UndeliveredLine(path.Base(c.url), r.err))
		}
		c.redials = 0
		c.backOff()
	case r.answer.Redial && c.redials >= protocol.MostRedials:
		c.backOff()
	case r.answer.Redial:
		c.redials++
		c.dueIn(0)
	default:
		c.redials, c.failures = 0, 0
		if saysNothing(r) {
			c.notBefore = c.lastAt.Add(shortestCallWait) // A replica that is ending holds no call.
		}
	}
}

func saysNothing(r reply) bool {
	for _, step := range r.call.Steps {
		if step.End != nil {
			return false
		}
	}
	return len(r.answer.Run)+len(r.answer.Stop) == 0 && r.answer.Recall == ""
}

func (c *calls) backOff() {
	wait := min(shortestCallWait<<min(c.failures, 10), longestCallWait)
	c.failures++
	c.notBefore = time.Now().Add(wait/2 + rand.N(wait/2))
	c.dueIn(0)
}

func (c *calls) post(line *http.Client, call protocol.Call, answer *protocol.Answer) (refused bool, err error) {
	body, err := json.Marshal(call)
	if err != nil {
		return false, err
	}
	request, err := http.NewRequestWithContext(c.ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return true, err
	}
	identity, _ := os.ReadFile(protocol.IdentityPath) // Without it Wakeline refuses, and says why.
	request.Header.Set(protocol.IdentityHeader, string(bytes.TrimSpace(identity)))
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := line.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	if response.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes)) // The status will do.
		said := strings.Join(append([]string{response.Status}, strings.Fields(string(why))...), " ")
		return !isTransient(response.StatusCode), fmt.Errorf("%s answered %s", request.URL.Host, said)
	}
	// A connection is kept only if its answer is read to the end.
	body, err = io.ReadAll(response.Body)
	if err != nil {
		return false, err
	}
	return false, json.Unmarshal(body, answer)
}

func messagePathOf(container protocol.Container) string {
	return cmp.Or(container.MessagePath, ownMessagePath)
}

// leaveMessage tells Wakeline through the kubelet. It makes no file, since outside a pod there is none.
func leaveMessage(container protocol.Container, why error) {
	if path := messagePathOf(container); exists(path) {
		_ = os.WriteFile(path, []byte(shortened(why.Error(), protocol.MaxMessageBytes/4)), 0o666) // The log has it too.
	}
}
