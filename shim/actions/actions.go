// Package actions is the program that carries out resource, http, data and plugin templates: one in a step's own pod, or
// many at once in a worker. In an own pod its standard output is the step's result, and its termination message says why
// the step has ended as it has.
package actions

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wakeline/wakeline/adapters/artifacts"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

const exitStopped = 128 + int(syscall.SIGTERM)

const stopPatience = time.Second

// maxReasonBytes keeps the start of a long reason, where the kubelet would keep its end.
const maxReasonBytes = 1 << 10

// Resources carries out resource templates. It is passed in so that only the program for pods holds kubectl.
type Resources interface {
	Run(ctx context.Context, action pod.ResourceAction, log io.Writer) error
	// Obstacle says why an action cannot share a process with others, or gives "".
	Obstacle(action pod.ResourceAction) string
}

type noCluster struct{}

func (noCluster) Run(context.Context, pod.ResourceAction, io.Writer) error {
	return errors.New("a resource template needs a cluster, and the local runner has none")
}

func (noCluster) Obstacle(pod.ResourceAction) string { return "" }

// Main runs all but resource templates, and gives the process's exit code.
func Main(arguments []string) int { return MainWith(arguments, noCluster{}) }

// MainWith is Main with resource templates too.
func MainWith(arguments []string, resources Resources) int {
	p := &performer{resources: resources, plugins: newPluginClient()}
	var action pod.Action
	switch {
	case len(arguments) == 1 && arguments[0] == "work":
		return shim.Work(p)
	case len(arguments) > 0 && arguments[0] == pod.TokensCommand:
		return exitWith(endingOf(writeTokens(arguments[1:])))
	case len(arguments) > 0 || shim.Receive(pod.ActionVariable, &action) != nil:
		fmt.Fprintf(os.Stderr, "%s runs in a step's pod, where it reads %s, or with the argument work in a worker.\n",
			pod.ActionsPath, pod.ActionVariable)
		return pod.ExitFailed
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	return exitWith(p.carryOut(ctx, action, os.Stdout, os.Stderr))
}

// exitWith leaves the termination message, and gives the exit code.
func exitWith(ended ending) int {
	if ended.message != "" {
		if err := os.WriteFile(corev1.TerminationMessagePathDefault, []byte(ended.message), 0o600); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
	return ended.code
}

// ending is how an action has ended. Only a plugin's success has a message.
type ending struct {
	code    int
	message string
}

func endingOf(err error) ending {
	if err == nil {
		return ending{}
	}
	return ending{code: pod.ExitFailed, message: err.Error()}
}

func shortened(reason string) string {
	return strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], "")
}

// performer has what the actions of one process share.
type performer struct {
	resources Resources
	plugins   *pluginClient
}

// carryOut returns soon after ctx has ended, even if the action has not.
func (p *performer) carryOut(ctx context.Context, action pod.Action, stdout, log io.Writer) ending {
	done := make(chan ending, 1)
	go func() {
		defer func() {
			// A fault in one action must not end the others of its worker.
			if cause := recover(); cause != nil {
				fmt.Fprintf(log, "%s", debug.Stack())
				done <- endingOf(fmt.Errorf("panic: %v", cause))
			}
		}()
		done <- p.perform(ctx, action, stdout, log)
	}()
	var ended ending
	select {
	case ended = <-done:
	case <-ctx.Done():
		select {
		case <-done: // It has written its outputs.
		case <-time.After(stopPatience):
		}
	}
	if ctx.Err() != nil {
		return ending{code: exitStopped}
	}
	if ended.code != 0 && ended.message != "" {
		fmt.Fprintln(log, ended.message)
	}
	ended.message = shortened(ended.message)
	return ended
}

func (p *performer) perform(ctx context.Context, action pod.Action, stdout, log io.Writer) ending {
	switch {
	case action.Resource != nil:
		return endingOf(p.resources.Run(ctx, *action.Resource, log))
	case action.HTTP != nil:
		return endingOf(call(ctx, *action.HTTP, secret, stdout))
	case action.Data != nil:
		return endingOf(transform(ctx, *action.Data, artifacts.Client{Secret: secret, Folder: transfer.StoreFolder}, stdout))
	case action.Plugin != nil:
		return p.plugins.execute(ctx, *action.Plugin, log)
	}
	return endingOf(errors.New("the shim's image is of another release than the service; give --shim-image the matching one"))
}

// secret gives fs.ErrNotExist for an optional key that is absent.
func secret(key events.SecretKey) (string, error) {
	if value, found := os.LookupEnv(pod.ActionSecretVariable(key)); found {
		return value, nil
	} else if key.Optional {
		return "", fs.ErrNotExist
	}
	return "", fmt.Errorf("secret '%s' is not found, or does not have the key '%s'", key.Name, key.Key)
}

// writeResult refuses what the shim would cut, and adds the newline that the shim takes off.
func writeResult(stdout io.Writer, what string, result []byte) error {
	if len(result) > protocol.MaxActionResultBytes {
		return fmt.Errorf("%s is larger than the %d MiB that this result may have", what, protocol.MaxActionResultBytes>>20)
	}
	_, err := fmt.Fprintf(stdout, "%s\n", result)
	return err
}

func scopeOf(variables expression.Variables) *expression.Scope {
	now := time.Now()
	return &expression.Scope{Sources: []expression.Source{variables.Source}, Now: now, Seed: now.String()}
}
