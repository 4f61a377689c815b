package events

import "time"

// Footprint is what a pod takes of the cluster, and when. Its parts become known one after another, so each event has
// those that are new.
type Footprint struct {
	// Requests are the whole pod's, as the scheduler counts them once admission has had its say.
	Requests *Requests `json:"requests,omitempty"`
	// ScheduledAt is when the pod got a machine, and ExitedAt when its last container ended. Kubernetes drops the
	// fraction of a second from both.
	ScheduledAt time.Time `json:"scheduledAt,omitzero"`
	ExitedAt    time.Time `json:"exitedAt,omitzero"`
	// ImageIDs are what the containers ran, by their names, as in docker.io/library/busybox@sha256:DIGEST.
	ImageIDs map[string]string `json:"imageIDs,omitempty"`
}

// Requests are the resources that are set aside for a pod.
type Requests struct {
	MilliCPU    int64 `json:"milliCPU,omitempty"`
	MemoryBytes int64 `json:"memoryBytes,omitempty"`
	// Devices are its extended resources, such as nvidia.com/gpu.
	Devices map[string]int64 `json:"devices,omitempty"`
}

// With fills in the parts that f lacks.
func (f Footprint) With(more Footprint) Footprint {
	if f.Requests == nil {
		f.Requests = more.Requests
	}
	if f.ScheduledAt.IsZero() {
		f.ScheduledAt = more.ScheduledAt
	}
	if f.ExitedAt.IsZero() {
		f.ExitedAt = more.ExitedAt
	}
	if len(f.ImageIDs) < len(more.ImageIDs) {
		f.ImageIDs = more.ImageIDs
	}
	return f
}

// Beyond leaves out the parts that are known.
func (f Footprint) Beyond(known Footprint) Footprint {
	if known.Requests != nil {
		f.Requests = nil
	}
	if !known.ScheduledAt.IsZero() {
		f.ScheduledAt = time.Time{}
	}
	if !known.ExitedAt.IsZero() {
		f.ExitedAt = time.Time{}
	}
	if len(f.ImageIDs) <= len(known.ImageIDs) {
		f.ImageIDs = nil
	}
	return f
}

// FootprintIn gives the part of a footprint that an event about a node has, with the node's name.
func FootprintIn(event Event) (node string, part Footprint) {
	switch e := event.(type) {
	case PodCreated:
		return e.Node, e.Footprint
	case PodWaiting:
		return e.Node, e.Footprint
	case PodRunning:
		return e.Node, e.Footprint
	case PodReplaced:
		return e.Node, e.Footprint
	case NodeSucceeded:
		return e.Node, e.Footprint
	case NodeFailed:
		return e.Node, e.Footprint
	case NodeErrored:
		return e.Node, e.Footprint
	}
	return "", Footprint{}
}
