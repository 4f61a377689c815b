package events

// Pool is the workers of one shape: pods whose shim stays, and runs step after step.
type Pool struct {
	// ID is a hash of that shape.
	ID string `json:"id"`
	// NamespaceWide says that the pool serves all the workflows of its namespace, and not one.
	NamespaceWide bool `json:"namespaceWide,omitempty"`
	// Capacity is how many steps each worker runs at once, and Max how many workers there may be.
	Capacity int `json:"capacity"`
	Max      int `json:"max"`
}

// WorkerRequested queues a step for a worker, in place of creating its pod.
type WorkerRequested struct {
	fact `level:"2"`
	Node string `json:"node"`
	Pool Pool   `json:"pool"`
}

// WorkerAssigned gives a step to a worker, which hears of it only afterwards. From here on that pod's absence is
// PodLost.
type WorkerAssigned struct {
	fact `level:"2"`
	Node string `json:"node"`
	// Worker and UID are those of the worker's pod.
	Worker string `json:"worker"`
	UID    string `json:"uid"`
	Host   string `json:"host,omitempty"`
}

// WorkerDeclined takes back a step that has not run. It queues again, unless it is to have a pod of its own.
type WorkerDeclined struct {
	fact   `level:"2"`
	Node   string `json:"node"`
	Reason string `json:"reason"`
	OwnPod bool   `json:"ownPod,omitempty"`
}
