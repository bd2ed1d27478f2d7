//go:build !linux

package launch

import (
	"syscall"
	"time"
)

func dieWithParent() *syscall.SysProcAttr { return nil }

func cpuTime(int) time.Duration { return 0 }

func peakRSS(int) int64 { return 0 }
