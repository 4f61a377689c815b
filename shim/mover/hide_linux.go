package mover

import "golang.org/x/sys/unix"

// hideFromOthers shuts /proc/PID/environ, which still has the credentials, even to processes of the same user.
func hideFromOthers() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
