package launch

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// cpuTime reads the process's CPU clock, as clock_getcpuclockid(3) names it.
// /proc/PID/stat counts in steps of 10 ms, a large part of a sendfile run.
func cpuTime(pid int) time.Duration {
	const schedulerClock = 2
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &used); err != nil {
		return 0
	}
	return time.Duration(used.Nano())
}

func peakRSS(pid int) int64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0
	}
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	if _, err := fmt.Sscan(value, &kib); err != nil {
		return 0
	}
	return kib << 10
}
