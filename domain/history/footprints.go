package history

import (
	"maps"
	"slices"

	"github.com/wakeline/wakeline/events"
)

// mostShared bounds the search for a value that another pod has.
const mostShared = 32

// footprints lets the pods of a loop share their requests and their images, which would otherwise be half their size.
type footprints struct {
	requests []*events.Requests
	imageIDs []map[string]string
}

func (f *footprints) add(p *Pod, part events.Footprint) {
	if part.Requests != nil {
		part.Requests = share(&f.requests, part.Requests, sameRequests)
	}
	if part.ImageIDs != nil {
		part.ImageIDs = share(&f.imageIDs, part.ImageIDs, maps.Equal)
	}
	p.Footprint = p.Footprint.With(part)
}

func sameRequests(a, b *events.Requests) bool {
	return a.MilliCPU == b.MilliCPU && a.MemoryBytes == b.MemoryBytes && maps.Equal(a.Devices, b.Devices)
}

// share gives the recent value that is equal to this one, or else adds it to them.
func share[T any](recent *[]T, value T, equal func(a, b T) bool) T {
	at := slices.IndexFunc(*recent, func(other T) bool { return equal(value, other) })
	if at >= 0 {
		return (*recent)[at]
	}
	*recent = append((*recent)[max(0, len(*recent)+1-mostShared):], value)
	return value
}
