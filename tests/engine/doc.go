// Package engine measures the controller and the store alone: on real PostgreSQL, with pods that do nothing.
// `make engine` runs it.
package engine
