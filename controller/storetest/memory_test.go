package storetest_test

import (
	"testing"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/storetest"
	"github.com/wakeline/wakeline/events"
)

func TestMemoryKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) controller.Store { return storetest.NewMemory(time.Now) })
}

func TestMemoryKeepsTheContractOfLevels(t *testing.T) {
	storetest.RunLevels(t, func(*testing.T) storetest.Join {
		database := storetest.NewMemory(time.Now)
		return func(format events.Format) (controller.Store, controller.Peers, error) {
			store, err := database.Join(format)
			return store, store, err
		}
	})
}
