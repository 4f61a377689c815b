// Package actions is the program that carries out a resource, http or data template inside the step's pod.
// Its standard output is the step's result, and its termination message is the reason for a failure.
package actions

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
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

// The exit codes are Argo's, which retry expressions test.
const (
	exitFailed  = 64
	exitStopped = 128 + int(syscall.SIGTERM)
)

const stopPatience = time.Second

// maxReasonBytes keeps the start of a long reason, where the kubelet would keep its end.
const maxReasonBytes = 1 << 10

// Resources carries out a resource template. It is passed in so that only the program for pods holds kubectl.
type Resources func(ctx context.Context, action pod.ResourceAction, log io.Writer) error

// Main runs an http or a data template, and gives the process's exit code.
func Main(arguments []string) int {
	return MainWith(arguments, func(context.Context, pod.ResourceAction, io.Writer) error {
		return errors.New("a resource template needs a cluster, and the local runner has none")
	})
}

// MainWith is Main with resource templates too.
func MainWith(arguments []string, resources Resources) int {
	var action pod.Action
	err := shim.Receive(pod.ActionVariable, &action)
	if err != nil || len(arguments) > 0 {
		fmt.Fprintf(os.Stderr, "%s runs in a step's pod. It takes no arguments, and reads %s.\n", pod.ActionsPath,
			pod.ActionVariable)
		return exitFailed
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	// kubectl heeds no context, so a signal waits only briefly for the action to write its outputs.
	done := make(chan error, 1)
	go func() { done <- perform(ctx, action, resources) }()
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(stopPatience):
		}
	}
	switch {
	case ctx.Err() != nil:
		return exitStopped
	case err == nil:
		return 0
	}
	reason := err.Error()
	fmt.Fprintln(os.Stderr, reason)
	shortened := reason[:min(len(reason), maxReasonBytes)]
	if err := os.WriteFile(corev1.TerminationMessagePathDefault, []byte(shortened), 0o600); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	return exitFailed
}

func perform(ctx context.Context, action pod.Action, resources Resources) error {
	switch {
	case action.Resource != nil:
		return resources(ctx, *action.Resource, os.Stderr)
	case action.HTTP != nil:
		return call(ctx, *action.HTTP, secret, os.Stdout)
	}
	return transform(ctx, *action.Data, artifacts.Client{Secret: secret, Folder: transfer.StoreFolder}, os.Stdout)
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
