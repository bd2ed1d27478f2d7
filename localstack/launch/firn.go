package launch

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Firn is a running `firn serve`.
type Firn struct {
	*Process
	Addr     string // the Kafka listener, 127.0.0.1:PORT
	HTTPAddr string // the HTTP listener, 127.0.0.1:PORT
	PeerAddr string // where other nodes reach it, if it is part of a Cluster
	DataDir  string // log.dirs
	// Listeners has the address of each further listener by its name, after StartFirnListening.
	Listeners map[string]string
	// ReadyIn is the time from the latest exec to the first good Metadata reply.
	ReadyIn time.Duration
	// Env is added to the environment of its next start.
	Env []string
	// File holds further settings, unless it is empty. The others beat it.
	File string

	binary   string
	settings []string
}

// BuildFirn builds the firn command into dir, passing flags such as "-race" to
// `go build`. The working directory must be inside the module.
func BuildFirn(ctx context.Context, dir string, flags ...string) (binary string, err error) {
	binary, err = filepath.Abs(filepath.Join(dir, "firn"))
	if err != nil {
		return "", fmt.Errorf("build firn: %w", err)
	}
	if err := runToEnd(ctx, "go", slices.Concat([]string{"build", "-o", binary}, flags, []string{"firn/cmd/firn"})...); err != nil {
		return "", fmt.Errorf("build firn: %w", err)
	}
	return binary, nil
}

// StartFirn runs binary with its data in dir/data. Each setting is "key=value",
// and replaces any earlier one with the same key.
func StartFirn(ctx context.Context, binary, dir string, settings ...string) (*Firn, error) {
	return StartFirnListening(ctx, binary, dir, nil, settings...)
}

// StartFirnListening is StartFirn with further listeners, by names such as
// "SASL_SSL". The one at Addr stays PLAINTEXT, and shows when Firn is ready.
func StartFirnListening(ctx context.Context, binary, dir string, names []string, settings ...string) (*Firn, error) {
	f, err := NewFirn(binary, dir)
	if err != nil {
		return nil, err
	}
	f.Listeners = map[string]string{}
	listeners := []string{"PLAINTEXT://" + f.Addr}
	for _, name := range names {
		if f.Listeners[name], err = f.reservePort(); err != nil {
			return nil, err
		}
		listeners = append(listeners, name+"://"+f.Listeners[name])
	}
	if err := f.serve(ctx, append([]string{"listeners=" + strings.Join(listeners, ",")}, settings...)); err != nil {
		return nil, err
	}
	return f, nil
}

// NewFirn is StartFirn without the start, which Restart makes.
func NewFirn(binary, dir string, settings ...string) (*Firn, error) {
	process, err := newProcess("firn", dir)
	if err != nil {
		return nil, err
	}
	process.mustExitZero = true
	f := &Firn{Process: process, DataDir: filepath.Join(dir, "data"), binary: binary}
	if f.Addr, err = process.reservePort(); err != nil {
		return nil, err
	}
	if f.HTTPAddr, err = process.reservePort(); err != nil {
		return nil, err
	}
	f.settings = []string{"listeners=PLAINTEXT://" + f.Addr, "log.dirs=" + f.DataDir, "http.listener=" + f.HTTPAddr}
	f.Set(settings...)
	return f, nil
}

// Set changes the settings for the next start.
func (f *Firn) Set(settings ...string) { f.settings = override(f.settings, settings) }

// Prefer moves the Kafka and the HTTP listener to other addresses, each unless it is empty or taken.
func (f *Firn) Prefer(addr, httpAddr string) {
	for own, wanted := range map[*string]string{&f.Addr: addr, &f.HTTPAddr: httpAddr} {
		if wanted != "" && checkFree(wanted) == nil {
			for i, setting := range f.settings {
				f.settings[i] = strings.ReplaceAll(setting, *own, wanted)
			}
			*own = wanted
		}
	}
}

// UseFile has later starts take all settings from a file, but for the HTTP listener.
func (f *Firn) UseFile(path string) {
	f.File, f.settings = path, []string{"http.listener=" + f.HTTPAddr}
}

// Settings returns those of the next start.
func (f *Firn) Settings() []string { return slices.Clone(f.settings) }

// Command prepares a firn command that takes settings, such as restore, with this node's.
func (f *Firn) Command(ctx context.Context, args ...string) (*exec.Cmd, error) {
	if f.File != "" {
		args = append(slices.Clip(args), "--config", f.File)
	}
	for _, setting := range f.settings {
		args = append(slices.Clip(args), "--set", setting)
	}
	cmd, err := Command(ctx, f.binary, args...)
	if err == nil {
		cmd.Env = append(cmd.Env, f.Env...)
	}
	return cmd, err
}

// Restart stops Firn if it is running, and starts it on the same ports and
// data. Any settings are applied on top of those it had.
func (f *Firn) Restart(ctx context.Context, settings ...string) error {
	if err := f.Stop(); err != nil {
		return err
	}
	return f.serve(ctx, settings)
}

func (f *Firn) serve(ctx context.Context, changes []string) error {
	f.Set(changes...)
	cmd, err := f.Command(context.WithoutCancel(ctx), "serve")
	if err != nil {
		return err
	}
	f.ReadyIn, err = f.start(ctx, cmd, func(ctx context.Context) error {
		if f.File != "" { // which may have given the listener TLS or a login
			return probeHTTP(ctx, "http://"+f.HTTPAddr+"/readyz")
		}
		return probeBroker(ctx, f.Addr)
	})
	return err
}

// override applies changes to a list of "key=value" settings.
func override(settings, changes []string) []string {
	for _, change := range changes {
		key, _, _ := strings.Cut(change, "=")
		settings = slices.DeleteFunc(settings, func(s string) bool { return strings.HasPrefix(s, key+"=") })
		settings = append(settings, change)
	}
	return settings
}
