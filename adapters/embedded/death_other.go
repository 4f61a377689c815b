//go:build !linux

package embedded

import "syscall"

// Only the client commands run here, and they start no database.
func signalAtOwnDeath(*syscall.SysProcAttr, syscall.Signal) {}
