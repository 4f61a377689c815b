package projections

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/wakeline/wakeline/events"
)

// SizeText writes an artifact's size for people. It is empty if none was recorded.
func SizeText(size *int64) string {
	if size == nil {
		return ""
	}
	return humanize.IBytes(uint64(max(0, *size)))
}

// RequestsText writes a pod's requests for people. It is empty if there are none.
func RequestsText(requests *events.Requests) string {
	if requests == nil {
		return ""
	}
	var parts []string
	if requests.MilliCPU > 0 {
		parts = append(parts, humanize.Ftoa(float64(requests.MilliCPU)/1000)+" CPU")
	}
	if requests.MemoryBytes > 0 {
		parts = append(parts, SizeText(&requests.MemoryBytes))
	}
	for _, name := range slices.Sorted(maps.Keys(requests.Devices)) {
		parts = append(parts, fmt.Sprint(requests.Devices[name], " ", name))
	}
	return strings.Join(parts, ", ")
}
