// Package mover is wakeline-artifacts: the shim, and the artifact stores with it. `load` fetches a step's
// inputs, as `install` does first if it is given any, `save` stores its outputs and logs, and `delete` collects them.
// `serve` loads and saves for each step of a worker.
package mover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/wakeline/wakeline/adapters/artifacts"
	"github.com/wakeline/wakeline/adapters/artifacts/checkout"
	"github.com/wakeline/wakeline/events"
	"github.com/wakeline/wakeline/shim"
	"github.com/wakeline/wakeline/shim/protocol"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

// Mover does what a plan says.
type Mover struct {
	Client    artifacts.Client
	Artifacts []events.Artifact
}

// Main gives the process's exit code. In a container that has no plan, and serves no worker, it is the shim.
func Main(arguments []string) int {
	var plan transfer.Plan
	err := shim.Receive(transfer.PlanVariable, &plan)
	command := strings.Join(arguments[:min(1, len(arguments))], "")
	if errors.Is(err, shim.ErrNotSent) {
		if command != "serve" {
			return shim.Main(arguments, nil)
		}
		err = nil
	}
	secret, hiding := takeSecrets()
	m := Mover{Artifacts: plan.Artifacts, Client: artifacts.Client{
		Secret: secret, Folder: transfer.StoreFolder, Owner: plan.Owner, Scratch: protocol.WorkFolder, Git: checkout.Clone,
	}}
	ctx := context.Background()
	err = errors.Join(err, hiding)
	switch {
	case err != nil:
	case command == "serve":
		err = shim.ServeWorker(protocol.SaverSocket, ForWorker{m.Client})
	case command == "load":
		err = m.Load(ctx)
	case command == "delete":
		err = m.Delete(ctx)
	case command == "install":
		err = m.Load(ctx)
		if err == nil {
			return shim.Main(arguments, nil)
		}
	default:
		return shim.Main(arguments, func(open shim.Opener) ([]shim.Saved, error) { return m.Save(ctx, open) })
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "wakeline-artifacts:", err)
	// The kubelet keeps the end of a long message, and the start says more.
	reason := err.Error()
	_ = os.WriteFile(transfer.MessagePath, []byte(reason[:min(len(reason), 1<<10)]), 0o666) // The log has it too.
	return 1
}

// takeSecrets hides the credentials, for a pod whose containers share their processes.
func takeSecrets() (func(events.SecretKey) (string, error), error) {
	values := map[string]string{}
	var err error
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, transfer.SecretPrefix) {
			values[name], err = value, errors.Join(err, os.Unsetenv(name))
		}
	}
	if len(values) > 0 {
		err = errors.Join(err, shim.HideFromOthers())
	}
	return func(key events.SecretKey) (string, error) {
		if value, isSet := values[transfer.SecretVariable(key)]; isSet {
			return value, nil
		}
		return "", fs.ErrNotExist
	}, err
}

// Load stops at the first input that it cannot do without.
func (m Mover) Load(ctx context.Context) error {
	var earlier []string
	for _, input := range m.Artifacts {
		if err := m.Client.Load(ctx, input, input.Path, earlier...); err != nil && !isSpared(input, err) {
			return fmt.Errorf("inputs.artifacts.%s: %w", input.Name, err)
		}
		earlier = append(earlier, input.Path)
	}
	return nil
}

// Save saves what it can, since a failed step's outputs count too, and names the first that it cannot.
func (m Mover) Save(ctx context.Context, open shim.Opener) (saved []shim.Saved, problem error) {
	for _, output := range m.Artifacts {
		checksum, err := m.saveOne(ctx, output, open)
		switch {
		case err == nil:
			saved = append(saved, shim.Saved{Name: output.Name, Checksum: new(protocol.Checksum(checksum))})
		case !isSpared(output, err):
			problem = cmp.Or(problem, fmt.Errorf("outputs.artifacts.%s: %w", output.Name, err))
		}
	}
	return saved, problem
}

func (m Mover) saveOne(ctx context.Context, output events.Artifact, open shim.Opener) (artifacts.Checksum, error) {
	source, err := open(output.Path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return artifacts.Checksum{}, fmt.Errorf("%s: %w", output.Path, artifacts.ErrNotFound)
	} else if err != nil {
		return artifacts.Checksum{}, err
	}
	defer source.Close() //nolint:errcheck // It is only read.
	// This path leads into the step's container.
	return m.Client.SaveAndSum(ctx, output, fmt.Sprint("/proc/self/fd/", source.Fd()))
}

func isSpared(artifact events.Artifact, err error) bool {
	return artifact.Optional && errors.Is(err, artifacts.ErrNotFound)
}

// Delete deletes what it can, and names the first that it cannot.
func (m Mover) Delete(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, transfer.DeleteTimeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(4)
	for _, artifact := range m.Artifacts {
		group.Go(func() error {
			if err := m.Client.Delete(ctx, artifact.Location); err != nil {
				return fmt.Errorf("artifact %s: %w", artifact.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}
