package actions

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim/protocol"
)

// Plugins are written for Argo's agent, so these are its figures.
const (
	pluginTimeout  = 30 * time.Second
	pluginTries    = 5
	pluginCalls    = 16
	firstPluginGap = time.Second
)

const (
	// listenPatience is how long a plugin may take to start, or to be started again, and listenPoll the longest pause meanwhile.
	listenPatience, listenPoll = time.Minute, 200 * time.Millisecond
	// maxReplyBytes has room for the largest outputs, and some escapes.
	maxReplyBytes = 2 * (protocol.MaxActionResultBytes + protocol.MaxParameterBytes)
)

// pluginReply is the answer to template.execute. One without a node leaves the step to the next plugin.
type pluginReply struct {
	Node    *pluginNode     `json:"node"`
	Requeue metav1.Duration `json:"requeue"`
}

type pluginNode struct {
	Phase   events.Phase   `json:"phase"`
	Message string         `json:"message"`
	Outputs *pluginOutputs `json:"outputs"`
}

type pluginOutputs struct {
	Result     *string `json:"result"`
	Parameters []struct {
		Name string `json:"name"`
		// Value may be any JSON. What is no string stands for its own text.
		Value json.RawMessage `json:"value"`
	} `json:"parameters"`
	Artifacts []json.RawMessage `json:"artifacts"`
}

// pluginClient calls the plugins of its pod, for any number of steps at once.
type pluginClient struct {
	http  *http.Client
	turns chan struct{}
	// withoutMethod has the ports of those that have answered 404, which are not asked again.
	withoutMethod sync.Map

	firstGap, listenPatience time.Duration
}

func newPluginClient() *pluginClient {
	// No proxy applies. A call on a connection that the plugin has just closed could not be told from one that it took.
	transport := &http.Transport{DisableKeepAlives: true}
	return &pluginClient{
		http: &http.Client{Timeout: pluginTimeout, Transport: transport}, turns: make(chan struct{}, pluginCalls),
		firstGap: firstPluginGap, listenPatience: listenPatience,
	}
}

// execute asks until a plugin gives a final phase. What the last answer leaves out is taken from the earlier ones.
func (c *pluginClient) execute(ctx context.Context, action pod.PluginAction, log io.Writer) ending {
	body, err := json.Marshal(action.Request)
	if err != nil {
		return endingOf(err)
	}
	var node pluginNode
	for said := ""; ; {
		name, reply, err := c.offer(ctx, action.Plugins, body, log)
		if err != nil {
			return endingOf(err)
		}
		node.update(*reply.Node)
		if news := fmt.Sprintf("%s: %s %s", name, node.Phase, node.Message); news != said {
			said = news
			fmt.Fprintln(log, strings.TrimSpace(news))
		}
		switch node.Phase {
		case events.Succeeded, events.Failed, events.Error:
			return node.conclude(name, action.ReportPath)
		case events.Pending, events.Running, "":
		default:
			phase := expression.Abbreviate(string(node.Phase))
			return errored("the plugin %s answered with the phase %q, which a step cannot have", name, phase)
		}
		if reply.Requeue.Duration <= 0 {
			return errored("the plugin %s answered with neither a final phase nor a requeue, so the step would never end", name)
		}
		if err := pause(ctx, reply.Requeue.Duration); err != nil {
			return endingOf(err)
		}
	}
}

func errored(format string, arguments ...any) ending {
	return ending{code: pod.ExitErrored, message: fmt.Sprintf(format, arguments...)}
}

func (n *pluginNode) update(later pluginNode) {
	n.Phase = later.Phase
	if later.Message != "" {
		n.Message = later.Message
	}
	if later.Outputs != nil {
		n.Outputs = later.Outputs
	}
}

// conclude writes the outputs, which a failure has too.
func (n *pluginNode) conclude(plugin, reportPath string) ending {
	report, err := n.Outputs.report()
	if err != nil {
		return errored("the plugin %s answered %s, but %v", plugin, n.Phase, err)
	}
	encoded, err := json.Marshal(report)
	if err == nil {
		err = os.WriteFile(reportPath, encoded, 0o600)
	}
	switch {
	case err != nil:
		return errored("keeping the plugin's outputs: %v", err)
	case n.Phase == events.Failed:
		return ending{code: pod.ExitFailed, message: n.Message}
	case n.Phase == events.Error:
		return ending{code: pod.ExitErrored, message: n.Message}
	}
	return ending{message: n.Message}
}

func (o *pluginOutputs) report() (protocol.Report, error) {
	report := protocol.Report{Parameters: map[string]string{}}
	if o == nil {
		return report, nil
	}
	size := 0
	for _, parameter := range o.Parameters {
		if len(parameter.Value) == 0 || string(parameter.Value) == "null" {
			continue // It repeats a declaration.
		}
		var text string
		if json.Unmarshal(parameter.Value, &text) != nil {
			text = string(parameter.Value)
		}
		report.Parameters[parameter.Name], size = text, size+len(parameter.Name)+len(text)
	}
	report.Result = o.Result
	switch {
	case len(o.Artifacts) > 0:
		return report, errors.New("outputs.artifacts from a plugin are not supported by Wakeline; give the location as a parameter")
	case size > protocol.MaxParameterBytes:
		return report, fmt.Errorf("a step's output parameters may have %d MiB in all", protocol.MaxParameterBytes>>20)
	case o.Result != nil && len(*o.Result) > protocol.MaxActionResultBytes:
		return report, fmt.Errorf("its result is larger than %d MiB", protocol.MaxActionResultBytes>>20)
	}
	return report, nil
}

// offer gives the first reply that has a node, and its plugin's name.
func (c *pluginClient) offer(ctx context.Context, plugins []pod.PluginEndpoint, body []byte, log io.Writer) (string, pluginReply, error) {
	for _, plugin := range plugins {
		reply, err := c.ask(ctx, plugin, body, log)
		if err != nil {
			return plugin.Name, reply, fmt.Errorf("the plugin %s: %w", plugin.Name, err)
		}
		if reply.Node != nil {
			return plugin.Name, reply, nil
		}
	}
	return "", pluginReply{}, errors.New("no plugin executed the template") // Argo's message.
}

// ask repeats a call that fails in passing. One that was refused a connection costs no try, since it was never sent.
func (c *pluginClient) ask(ctx context.Context, plugin pod.PluginEndpoint, body []byte, log io.Writer) (pluginReply, error) {
	var refusedSince time.Time
	for try := 1; ; {
		reply, isTransient, err := c.post(ctx, plugin, body)
		var gap time.Duration
		switch {
		case errors.Is(err, syscall.ECONNREFUSED):
			if refusedSince.IsZero() {
				refusedSince = time.Now()
				fmt.Fprintf(log, "%s: waiting for it to listen on port %d\n", plugin.Name, plugin.Port)
			}
			if time.Since(refusedSince) > c.listenPatience {
				return reply, fmt.Errorf("nothing has listened on its port for %s, and its container's log may say why: %w",
					c.listenPatience, err)
			}
			gap = min(time.Since(refusedSince)/4+10*time.Millisecond, listenPoll)
		case !isTransient || try == pluginTries || ctx.Err() != nil:
			return reply, err
		default:
			gap, refusedSince = c.firstGap<<(try-1), time.Time{}
			try++
			fmt.Fprintf(log, "%s: will ask again in %s: %v\n", plugin.Name, gap, err)
		}
		if err := pause(ctx, gap); err != nil {
			return reply, err
		}
	}
}

func (c *pluginClient) post(ctx context.Context, plugin pod.PluginEndpoint, body []byte) (reply pluginReply, isTransient bool, _ error) {
	if _, lacksMethod := c.withoutMethod.Load(plugin.Port); lacksMethod {
		return reply, false, nil
	}
	token, err := os.ReadFile(plugin.TokenPath)
	if err != nil {
		return reply, false, err
	}
	address := fmt.Sprintf("http://localhost:%d/api/v1/template.execute", plugin.Port)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return reply, false, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+string(token))
	select {
	case c.turns <- struct{}{}:
		defer func() { <-c.turns }()
	case <-ctx.Done():
		return reply, false, ctx.Err()
	}
	response, err := c.http.Do(request)
	if err != nil {
		return reply, true, err
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	switch status := response.StatusCode; {
	case err != nil:
		return reply, true, err
	case len(answer) > maxReplyBytes:
		return reply, false, fmt.Errorf("its answer is larger than %d MiB", maxReplyBytes>>20)
	case status == http.StatusNotFound:
		c.withoutMethod.Store(plugin.Port, true)
		return reply, false, nil
	case status != http.StatusOK:
		said := shortened(string(bytes.TrimSpace(answer)))
		return reply, status == http.StatusServiceUnavailable, fmt.Errorf("%s: %s", response.Status, said)
	}
	if err := json.Unmarshal(answer, &reply); err != nil {
		return reply, false, fmt.Errorf("its answer cannot be read: %w", err)
	}
	return reply, false, nil
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}

// writeTokens gives each plugin a token of its own. A plugin may be any user, and no other has its volume.
func writeTokens(paths []string) error {
	for _, path := range paths {
		if err := os.WriteFile(path, []byte(rand.Text()), 0o644); err != nil {
			return err
		}
	}
	return nil
}
