package launch

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = time.Minute
	// pollInterval is also the resolution of ReadyIn.
	pollInterval = 2 * time.Millisecond
)

// Process is a server running as a child. Its methods describe the latest
// start, and may be called after it has exited.
type Process struct {
	name string
	dir  string
	// mustExitZero is false for servers that report SIGTERM as a failure.
	mustExitZero bool
	portLocks    []net.PacketConn
	current      atomic.Pointer[child]
}

// child is one life of a Process.
type child struct {
	cmd     *exec.Cmd
	exited  chan struct{}
	exitErr error // valid once exited is closed
	ended   atomic.Bool
	peakRSS atomic.Int64
}

func newProcess(name, dir string) (*Process, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("make a folder for %s: %w", name, err)
	}
	return &Process{name: name, dir: dir}, nil
}

// Stop sends SIGTERM and waits. It fails if the server has to be killed, or if
// Firn exits, or has by itself already exited, with a status other than 0.
// After an earlier Stop or Kill it does nothing.
func (p *Process) Stop() error {
	c := p.current.Load()
	if c == nil {
		return nil
	}
	if first := c.signal(syscall.SIGTERM); !first {
		<-c.exited
		return nil
	}
	select {
	case <-c.exited:
	case <-time.After(stopTimeout):
		p.Kill()
		return p.failure(fmt.Errorf("still running %s after SIGTERM", stopTimeout))
	}
	if c.exitErr != nil && p.mustExitZero {
		return p.failure(c.exitErr)
	}
	return nil
}

// Kill sends SIGKILL and waits.
func (p *Process) Kill() {
	if c := p.current.Load(); c != nil {
		c.signal(syscall.SIGKILL)
		<-c.exited
	}
}

// Pause freezes the server until Resume, as a stalled machine would.
func (p *Process) Pause() error { return p.current.Load().cmd.Process.Signal(syscall.SIGSTOP) }

// Resume follows Pause.
func (p *Process) Resume() error { return p.current.Load().cmd.Process.Signal(syscall.SIGCONT) }

// PID is the server's process id.
func (p *Process) PID() int { return p.current.Load().cmd.Process.Pid }

// Exited is closed once the server has exited, for whatever reason.
func (p *Process) Exited() <-chan struct{} { return p.current.Load().exited }

// Log returns all that the server has printed, across restarts.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logPath())
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// CPU returns the user and system time used so far. While the server runs, it
// is known on Linux only.
func (p *Process) CPU() time.Duration {
	c := p.current.Load()
	select {
	case <-c.exited:
		return c.cmd.ProcessState.UserTime() + c.cmd.ProcessState.SystemTime()
	default:
		return cpuTime(c.cmd.Process.Pid)
	}
}

// PeakRSS returns the most memory, in bytes, that has been resident at once.
// It is known on Linux only.
func (p *Process) PeakRSS() int64 {
	c := p.current.Load()
	c.notePeakRSS()
	return c.peakRSS.Load()
}

func (p *Process) logPath() string {
	return filepath.Join(p.dir, p.name+".log")
}

func (p *Process) failure(err error) error {
	return fmt.Errorf("%s: %w; its output, from %s:\n%s", p.name, err, p.logPath(), tail(p.Log()))
}

// start runs cmd and returns how long it took until probe succeeded.
func (p *Process) start(ctx context.Context, cmd *exec.Cmd, probe func(context.Context) error) (time.Duration, error) {
	log, err := os.OpenFile(p.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return 0, fmt.Errorf("start %s: %w", p.name, err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log

	began := time.Now()
	c, err := spawn(cmd)
	if err != nil {
		return 0, fmt.Errorf("start %s: %w", p.name, err)
	}
	p.current.Store(c)
	if err := c.awaitReady(ctx, probe); err != nil {
		p.Kill()
		return 0, p.failure(err)
	}
	return time.Since(began), nil
}

func spawn(cmd *exec.Cmd) (*child, error) {
	c := &child{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the forking thread ends,
		// so that thread has to last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			c.exitErr = cmd.Wait()
			close(c.exited)
		}
	}()
	return c, <-started
}

func (c *child) awaitReady(ctx context.Context, probe func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := probe(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-c.exited:
			return fmt.Errorf("exited during start (%s)", c.cmd.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("not ready: %w (last attempt: %w)", ctx.Err(), err)
		case <-time.After(pollInterval):
		}
	}
}

// signal reports whether this is the first request to end the child.
func (c *child) signal(sig os.Signal) bool {
	c.notePeakRSS()
	_ = c.cmd.Process.Signal(sig) // Fails only if the child is gone already.
	return !c.ended.Swap(true)
}

// notePeakRSS keeps the figure, which the kernel forgets at exit. The one in
// the exit status will not do: it includes the parent's memory at the fork.
func (c *child) notePeakRSS() {
	select {
	case <-c.exited:
	default:
		if peak := peakRSS(c.cmd.Process.Pid); peak > 0 {
			c.peakRSS.Store(peak)
		}
	}
}
