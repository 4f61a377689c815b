package service

import (
	"context"

	"github.com/wakeline/wakeline/api/bridge"
	"github.com/wakeline/wakeline/app"
	"github.com/wakeline/wakeline/controller"
)

// withBridge has a bridge hear of the engine's commits, if one is asked for, and gives what runs it.
func withBridge(
	ctx context.Context, options Options, useCases *app.App, engine *controller.Controller,
) (run func(context.Context), _ error) {
	if options.Bridge == nil {
		return func(context.Context) {}, nil
	}
	mirrors, err := bridge.New(ctx, options.Bridge, useCases, options.Log)
	if err != nil {
		return nil, err
	}
	engine.OnCommit(mirrors.Committed)
	return mirrors.Run, nil
}
