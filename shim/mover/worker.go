package mover

import (
	"context"
	"encoding/json"

	"github.com/wakeline/wakeline/adapters/artifacts"
	"github.com/wakeline/wakeline/shim"
	"github.com/wakeline/wakeline/shim/protocol/transfer"
)

// ForWorker is the shim.Mover of a worker, whose every step has a plan of its own.
type ForWorker struct{ Client artifacts.Client }

func (w ForWorker) moverOf(encoded json.RawMessage) (Mover, error) {
	var plan transfer.Plan
	err := json.Unmarshal(encoded, &plan)
	w.Client.Owner = plan.Owner
	return Mover{Client: w.Client, Artifacts: plan.Artifacts}, err
}

// Load puts each input where the worker says, since this container cannot see the step's files.
func (w ForWorker) Load(ctx context.Context, plan json.RawMessage, destination func(index int) string) error {
	m, err := w.moverOf(plan)
	if err != nil {
		return err
	}
	for i := range m.Artifacts {
		m.Artifacts[i].Path = destination(i)
	}
	return m.Load(ctx)
}

// Save is Mover.Save.
func (w ForWorker) Save(ctx context.Context, plan json.RawMessage, open shim.Opener) ([]shim.Saved, error) {
	m, err := w.moverOf(plan)
	if err != nil {
		return nil, err
	}
	return m.Save(ctx, open)
}
