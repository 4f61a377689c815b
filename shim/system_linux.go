package shim

import "golang.org/x/sys/unix"

// adoptOrphans lets the shim wait for its command's children where it is not process 1.
func adoptOrphans() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // Without it they are only not waited for.
}
