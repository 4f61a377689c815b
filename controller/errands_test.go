package controller

import (
	"context"
	"errors"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
)

// atOnce runs each job before Go returns.
type atOnce struct{}

func (atOnce) Go(_ Place, job func(context.Context)) { job(context.Background()) }
func (atOnce) Waiting(Queue, string) int             { return 0 }

func TestAnErrandThatFailedIsRepeatedUntilItSucceeds(t *testing.T) {
	failuresLeft, runs := map[string]int{"shaky": 2}, map[string]int{}
	errands := newErrands(atOnce{}, zerolog.Nop(), func(_ context.Context, key string) error {
		runs[key]++
		if runs[key] <= failuresLeft[key] {
			return errors.New("the database does not answer")
		}
		return nil
	})
	errands.ask("team", "sound")
	errands.ask("team", "shaky")
	assert.Equal(t, map[string]int{"sound": 1, "shaky": 1}, runs, "a failure waits for the next poll")

	for range 5 {
		errands.repeatFailed()
	}
	assert.Equal(t, map[string]int{"sound": 1, "shaky": 3}, runs)
}
