package shim

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// killPatience is how long what a step has left running may take to die.
const killPatience = 10 * time.Second

// endDescendants kills this process's children until it has none. It is a subreaper, so theirs become its own. A
// child's number cannot pass to another process before it is reaped, so nothing else is ever hit.
func endDescendants() error {
	for begun := time.Now(); reapAndSeeChildren(); time.Sleep(time.Millisecond) {
		if time.Since(begun) > killPatience {
			return errors.New("a process that the step has left behind does not end")
		}
		for _, child := range children() {
			if err := syscall.Kill(child, syscall.SIGKILL); errors.Is(err, syscall.EPERM) {
				return errors.New("the step has left a process of another user behind")
			}
		}
	}
	return nil
}

// reapAndSeeChildren reports whether any is still running.
func reapAndSeeChildren() bool {
	for {
		switch ended, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return false
		case ended == 0:
			return true
		}
	}
}

func children() (found []int) {
	self := strconv.Itoa(os.Getpid())
	entries, _ := os.ReadDir("/proc") // Without it none is found, and the worker leaves.
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // It may have ended.
		// The state and the parent follow the name, which may hold anything.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) > 1 && fields[1] == self {
			found = append(found, pid)
		}
	}
	return found
}

// memoryKills counts the container's processes that were killed for want of memory. Where the kubelet has the whole
// container killed at once, as under cgroup v2 by default, the worker goes too, and its pod's status says why.
func memoryKills() int {
	for _, path := range []string{"/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"} {
		counts, _ := os.ReadFile(path) // A machine has one of them at most.
		if _, after, found := strings.Cut(string(counts), "\noom_kill "); found {
			number, _, _ := strings.Cut(after, "\n")
			count, _ := strconv.Atoi(number)
			return count
		}
	}
	return 0
}
