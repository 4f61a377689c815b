package spec

import corev1 "k8s.io/api/core/v1"

// MaxLocks bounds the mutexes and semaphores of one Synchronization.
const MaxLocks = 100

// Synchronization is the locks that a workflow or a template holds while it runs. It takes all or none.
type Synchronization struct {
	Mutexes    []Mutex     `json:"mutexes,omitempty"`
	Semaphores []Semaphore `json:"semaphores,omitempty"`
}

// Mutex has one holder at a time. Every lock is in the database, whatever Database says.
type Mutex struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	Database  bool   `json:"database,omitempty"`
}

// Semaphore has as many holders as a ConfigMap says, or a limit that was set through the API.
type Semaphore struct {
	ConfigMapKeyRef *corev1.ConfigMapKeySelector `json:"configMapKeyRef,omitempty"`
	Database        *StoredLimit                 `json:"database,omitempty"`
	Namespace       string                       `json:"namespace,omitempty"`
}

// StoredLimit names a limit that was set through the API.
type StoredLimit struct {
	Key string `json:"key"`
}

// Memoize lets a template's outputs stand for later calls that have the same key.
type Memoize struct {
	Key    string `json:"key"`
	MaxAge string `json:"maxAge,omitempty"`
	Cache  Cache  `json:"cache"`
}

// Cache is a group of keys. It is kept in the database, under the ConfigMap's name.
type Cache struct {
	ConfigMap CacheName `json:"configMap"`
}

// CacheName is all that counts of a ConfigMap here.
type CacheName struct {
	Name string `json:"name,omitempty"`
}
