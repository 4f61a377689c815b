package embedded

import "syscall"

func signalAtOwnDeath(child *syscall.SysProcAttr, signal syscall.Signal) { child.Pdeathsig = signal }
