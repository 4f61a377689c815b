package storetest_test

import (
	"testing"
	"time"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/storetest"
)

func TestMemoryKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) controller.Store { return storetest.NewMemory(time.Now) })
}
