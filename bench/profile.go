package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// profile saves dir/label.pprof: the CPU profile of the server at httpAddr
// while work runs.
//
// net/http/pprof wants the length in advance, but ends early when its client
// hangs up. So we ask for a day, then close only our sending half and read on.
func profile(ctx context.Context, httpAddr, dir, label string, work func() error) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", httpAddr)
	if err != nil {
		return fmt.Errorf("start a profile: %w", err)
	}
	defer conn.Close()
	if _, err := fmt.Fprintf(conn, "GET /debug/pprof/profile?seconds=86400 HTTP/1.1\r\nHost: %s\r\n\r\n", httpAddr); err != nil {
		return fmt.Errorf("start a profile: %w", err)
	}
	if err := work(); err != nil {
		return err
	}
	if err := saveProfile(conn.(*net.TCPConn), filepath.Join(dir, label+".pprof")); err != nil {
		return fmt.Errorf("save the profile of %s: %w", label, err)
	}
	return nil
}

func saveProfile(conn *net.TCPConn, path string) error {
	if err := conn.CloseWrite(); err != nil {
		return err
	}
	if err := conn.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, body)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, body, 0o644)
}
