package history

import (
	"math"
	"strings"
	"time"

	"github.com/wakeline/wakeline/events"
)

// Amounts are requests times the time for which they were held. They are whole numbers, so that what has been added
// can be taken out exactly.
type Amounts struct {
	// Steps counts those that ended. Estimated are those of them that have only Argo's resourcesDuration.
	Steps, Estimated int64
	// Time is in milliseconds. The others are that times millicores, MiB and GPUs.
	Time, CPU, Memory, GPU int64
}

func (a *Amounts) add(more Amounts, sign int64) {
	a.Steps += sign * more.Steps
	a.Estimated += sign * more.Estimated
	a.Time += sign * more.Time
	a.CPU += sign * more.CPU
	a.Memory += sign * more.Memory
	a.GPU += sign * more.GPU
}

// charge is what one pod has taken, or one step of a worker's. Its times are in Unix milliseconds.
type charge struct {
	Amounts
	from, until int64
	fate        Fate
	posted      bool
}

const (
	millisOfHour = int64(time.Hour / time.Millisecond)
	// mostHours bounds the entries of one charge, whatever the clock has done. The last takes the rest.
	mostHours = 366 * 24
)

// chargeOf is for a node that ends now. It gives nil if its pod never had a machine.
func chargeOf(n *Node, end events.NodeEnd, now time.Time) *charge {
	footprint := n.Pod.Footprint
	if footprint.ScheduledAt.IsZero() && n.Host == "" && end.Host == "" && len(end.Usage) == 0 {
		return nil
	}
	c := &charge{}
	c.from, c.until = heldBetween(footprint, max(n.StartedAt.UnixMilli(), n.Pod.notBefore), now.UnixMilli())
	millis, requests := c.until-c.from, footprint.Requests
	if requests == nil {
		c.Amounts = estimated(end.Usage, millis)
		return c
	}
	c.Amounts = Amounts{
		Steps: 1, Time: millis, CPU: times(requests.MilliCPU, float64(millis)),
		Memory: times(requests.MemoryBytes, float64(millis)/(1<<20)), GPU: times(gpusAmong(requests.Devices), float64(millis)),
	}
	return c
}

// heldBetween narrows the time from when a pod was asked for to when its end was recorded. Kubernetes drops the
// fraction of a second from its times, which by themselves would give a short step nothing.
func heldBetween(footprint events.Footprint, asked, recorded int64) (from, until int64) {
	from, until = asked, recorded
	if scheduled := footprint.ScheduledAt.UnixMilli(); scheduled > from && scheduled <= until {
		from = scheduled
	}
	exitedBy := footprint.ExitedAt
	if exitedBy.Nanosecond() == 0 {
		exitedBy = exitedBy.Add(time.Second)
	}
	// A time outside the other two is from a machine whose clock is wrong.
	if exited := exitedBy.UnixMilli(); exited >= from && exited < until {
		until = exited
	}
	return min(from, until-1), until
}

// estimated reads a resourcesDuration, which is in seconds of a core, of 100 MiB and of a device.
func estimated(duration map[string]int64, millis int64) Amounts {
	return Amounts{
		Steps: 1, Estimated: 1, Time: max(0, millis),
		CPU: times(duration["cpu"], 1000*1000), Memory: times(duration["memory"], 100*1000), GPU: times(gpusAmong(duration), 1000),
	}
}

// times stays within what can be stored, whatever was asked for.
func times(amount int64, factor float64) int64 {
	const most = 1e18
	return int64(min(max(0, math.Round(float64(amount)*factor)), most))
}

// gpusAmong counts a slice or a share of a GPU as one. It goes by whole names, since others with "gpu" in them are
// megabytes or percentages.
func gpusAmong(resources map[string]int64) (count int64) {
	for name, amount := range resources {
		if strings.HasSuffix(name, "/gpu") || strings.HasSuffix(name, "/gpu.shared") ||
			strings.HasPrefix(name, "nvidia.com/mig-") || name == "gpu.intel.com/i915" || name == "gpu.intel.com/xe" {
			count += amount
		}
	}
	return count
}

// byHour divides a charge among the hours that it spans. The step counts in the last.
func (c *charge) byHour(yield func(hour int64, part Amounts) bool) {
	rest, from := c.Amounts, c.from
	hour := time.UnixMilli(from).Truncate(time.Hour).UnixMilli()
	for hours := 1; hour+millisOfHour < c.until && hours < mostHours; hours++ {
		share := float64(hour+millisOfHour-from) / float64(c.until-from)
		part := Amounts{
			Time: times(rest.Time, share), CPU: times(rest.CPU, share),
			Memory: times(rest.Memory, share), GPU: times(rest.GPU, share),
		}
		if !yield(hour, part) {
			return
		}
		rest.add(part, -1)
		hour += millisOfHour
		from = hour
	}
	yield(hour, rest)
}
