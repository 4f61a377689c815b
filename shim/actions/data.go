package actions

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/wakeline/wakeline/adapters/artifacts"
	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/domain/pod"
)

// transform lists the source's keys, and gives as JSON what the expressions make of them.
func transform(ctx context.Context, action pod.DataAction, store artifacts.Client, stdout io.Writer) error {
	keys, err := store.List(ctx, action.Source)
	if err != nil {
		return fmt.Errorf("unable to source artifact paths: %w", err)
	}
	// No keys are [], which a loop can take, and not null.
	var data any = append([]string{}, keys...)
	for i, step := range action.Transformation {
		if step.Expression == "" {
			continue
		}
		data, err = scopeOf(expression.Variables{"data": expression.Constant(data)}).Evaluate(step.Expression)
		if err != nil {
			return fmt.Errorf("error processing data step %d: %w", i, err)
		}
	}
	result, err := json.Marshal(data)
	if err != nil {
		return fmt.Errorf("data.transformation: %w", err)
	}
	return writeResult(stdout, "the transformed data", result)
}
