package service

import (
	"math"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/rs/zerolog"

	"github.com/wakeline/wakeline/controller/memory"
)

const (
	// shareOfContainer leaves room for what Go does not count, and for garbage that it has yet to collect.
	shareOfContainer = 0.8
	// shareOfMachine is for a process that has no limit of its own.
	shareOfMachine = 0.5
	// leastBudget keeps ordinary workflows running under a limit that is too low to be kept.
	leastBudget = 64 << 20
)

// newBudget goes by GOMEMLIMIT, else the cgroup's limit, else the machine's memory, and tells Go's collector too.
func newBudget(log zerolog.Logger) *memory.Budget {
	limit, source := debug.SetMemoryLimit(-1), "GOMEMLIMIT"
	if limit == math.MaxInt64 {
		limit, source = findLimit()
		debug.SetMemoryLimit(limit)
	}
	budget := memory.NewBudget(int(max(limit, leastBudget)))
	log.Info().Int("mib", budget.Bytes>>20).Str("from", source).Int("mibPerWorkflow", budget.OneWorkflow()>>20).
		Msg("memory budget")
	return budget
}

func findLimit() (bytes int64, source string) {
	machine, machineErr := memlimit.FromSystem()
	container, containerErr := memlimit.FromCgroup()
	switch {
	case containerErr == nil && (machineErr != nil || container < machine):
		return int64(float64(container) * shareOfContainer), "the cgroup"
	case machineErr == nil:
		return int64(float64(machine) * shareOfMachine), "the machine"
	}
	return memory.DefaultBudget, "the default"
}
