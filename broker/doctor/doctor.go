// Package doctor tries a node's settings, disk and bucket before it goes live. It leaves
// nothing behind, and touches nothing of a broker's, so it may run beside one.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"syscall"
	"time"

	"firn/broker/auth"
	"firn/internal/config"
)

// The outcomes of a check.
const (
	OK      = "ok"
	Warning = "warning"
	Failed  = "failed"
)

// Check is one thing that was tried.
type Check struct {
	Name    string `json:"name"`
	Outcome string `json:"outcome"`
	Detail  string `json:"detail"`
}

// exam reports each check as it ends.
type exam struct {
	cfg    *config.Broker
	report func(Check)
}

// Run makes every check, but for those that a failed one rules out.
func Run(ctx context.Context, cfg *config.Broker, report func(Check)) {
	e := exam{cfg, report}
	e.settings()
	e.disk(ctx)
	e.bucket(ctx)
}

// concern is an error that only calls for a warning.
type concern struct{ error }

func concernf(format string, args ...any) error { return concern{fmt.Errorf(format, args...)} }

// check reports an outcome, and whether later checks can build on it.
func (e exam) check(name string, try func() (detail string, err error)) bool {
	detail, err := try()
	c := Check{name, OK, detail}
	if _, mild := errors.AsType[concern](err); mild {
		c.Outcome, c.Detail = Warning, err.Error()
	} else if err != nil {
		c.Outcome, c.Detail = Failed, err.Error()
	}
	e.report(c)
	return c.Outcome != Failed
}

func (e exam) settings() {
	e.report(Check{"settings", OK, fmt.Sprintf("node %d, data in %s", e.cfg.NodeID, e.cfg.LogDir)})
	for _, note := range e.cfg.Notes {
		e.report(Check{"settings", Warning, note})
	}
	listeners := slices.Clone(e.cfg.Listeners)
	if l := e.cfg.Cluster.Listener; l != nil {
		listeners = append(listeners, *l)
	}
	if e.cfg.HTTPListener != "" {
		listeners = append(listeners, config.Listener{Name: "HTTP", Address: e.cfg.HTTPListener})
	}
	for _, l := range listeners {
		e.check("listener "+l.Name, func() (string, error) { return tryListener(l) })
	}
}

func tryListener(l config.Listener) (string, error) {
	if l.TLS != nil {
		if _, err := auth.ServerTLS(l.TLS, slog.New(slog.DiscardHandler)); err != nil {
			return "", err
		}
	}
	socket, err := net.Listen("tcp", l.Address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return "", concernf("%s is in use, which is right only if this broker is running", l.Address)
	} else if err != nil {
		return "", err
	}
	return l.Address + " is free", socket.Close()
}

// timed runs work some times, and returns how long each took, shortest first.
func timed(ctx context.Context, times int, work func() error) (took []time.Duration, _ error) {
	for range times {
		began := time.Now()
		if err := errors.Join(ctx.Err(), work()); err != nil {
			return nil, err
		}
		took = append(took, time.Since(began).Round(10*time.Microsecond))
	}
	slices.Sort(took)
	return took, nil
}

func spread(took []time.Duration) string {
	return fmt.Sprintf("median %s, longest %s", took[len(took)/2], took[len(took)-1])
}
