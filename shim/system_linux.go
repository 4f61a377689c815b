package shim

import (
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// adoptOrphans lets the shim wait for its command's children where it is not process 1.
func adoptOrphans() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // Without it they are only not waited for.
}

// HideFromOthers shuts this process's memory, variables and open files, even to processes of the same user.
func HideFromOthers() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

// fileClock is no later than the time that a file would get now. That clock lags the usual one.
func fileClock() time.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // Every kernel that runs Kubernetes has it.
	return time.Unix(now.Unix())
}

// changedAt is a time that, unlike that of modification, no program can set.
func changedAt(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
