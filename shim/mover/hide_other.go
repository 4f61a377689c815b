//go:build !linux

package mover

// hideFromOthers is here so that the CLI compiles: steps run only on Linux.
func hideFromOthers() error { return nil }
