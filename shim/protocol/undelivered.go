package protocol

import (
	"strings"
	"time"
)

// UndeliveredEvery is how often, at the least, a shim that cannot deliver its report says so in its container's log.
// The log is the only way from it to Wakeline that is then left.
const UndeliveredEvery = 10 * time.Second

func undeliveredPrefix(pod string) string {
	return "wakeline-shim: the outputs of " + pod + " cannot be delivered yet: "
}

// UndeliveredLine names the pod, since a step may print another's log.
func UndeliveredLine(pod string, cause error) string {
	return undeliveredPrefix(pod) + strings.Join(strings.Fields(cause.Error()), " ")
}

// ParseUndelivered gives the cause in a line of that pod's log. Anything may come before it, such as a timestamp.
func ParseUndelivered(pod, line string) (cause string, found bool) {
	_, cause, found = strings.Cut(line, undeliveredPrefix(pod))
	return strings.TrimSpace(cause), found
}
