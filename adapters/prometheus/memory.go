package prometheus

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/wakeline/wakeline/controller"
	"github.com/wakeline/wakeline/controller/memory"
)

var (
	memoryBudget = prometheus.NewDesc("wakeline_memory_budget_bytes", "What the process may use.", nil, nil)
	poolCapacity = prometheus.NewDesc("wakeline_memory_capacity_bytes", "A pool's share of the budget.", []string{"pool"}, nil)
	poolClaimed  = prometheus.NewDesc("wakeline_memory_claimed_bytes", "What is counted against a pool.", []string{"pool"}, nil)
	poolWaiting  = prometheus.NewDesc("wakeline_memory_waiting", "Workflows or requests that wait for a pool.", []string{"pool"}, nil)

	crashSuspects = prometheus.NewDesc("wakeline_crash_suspects",
		"Workflows and crons that were being decided when a process died, and are tried one at a time.", nil, nil)
	crashHalted = prometheus.NewDesc("wakeline_crash_halted",
		"1 for each workflow or cron that is halted because it kills the process.", []string{"kind", "namespace", "name"}, nil)
)

// Memory registers how this replica's budget is used, and the streams that it suspects of killing a process.
func (m *Metrics) Memory(budget *memory.Budget, suspects *controller.Suspects) {
	m.registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		gauge := gaugesTo(out)
		gauge(memoryBudget, budget.Bytes)
		for _, pool := range budget.Pools() {
			usage := pool.Usage()
			gauge(poolCapacity, usage.Capacity, pool.Name)
			gauge(poolClaimed, usage.Used, pool.Name)
			gauge(poolWaiting, usage.Waiting, pool.Name)
		}
		onTrial, halted := suspects.Standing()
		gauge(crashSuspects, onTrial)
		named := map[[3]string]bool{} // A name may have been taken again.
		for _, stream := range halted {
			named[[3]string{string(stream.Kind), stream.Namespace, stream.Name}] = true
		}
		for labels := range named {
			gauge(crashHalted, 1, labels[:]...)
		}
	}))
}
