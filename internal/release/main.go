// Command release builds what is published: a static binary for each platform,
// a Debian package for each of Linux's, and their checksums.
//
//	go run ./internal/release
//
// Run it at the top of a checkout. The version is that of the commit's tag. It needs dpkg-deb.
package main

import (
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

func main() {
	dir := flag.String("out", "dist", "the `folder` to build into")
	platforms := flag.String("platforms", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64", "what to build for")
	flag.Parse()
	if err := release(*dir, strings.Split(*platforms, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func release(dir string, platforms []string) error {
	var files []string
	for _, platform := range platforms {
		system, arch, _ := strings.Cut(platform, "/")
		binary := filepath.Join(dir, "firn-"+system+"-"+arch)
		if err := run([]string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + arch}, "go", "build", "-buildvcs=true", "-trimpath", "-ldflags=-s -w", "-o", binary, "./cmd/firn"); err != nil {
			return err
		}
		if files = append(files, binary); system == "linux" {
			deb, err := buildDeb(binary, arch)
			if err != nil {
				return err
			}
			files = append(files, deb)
		}
	}
	var sums []byte
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), filepath.Base(file))
	}
	fmt.Printf("%s", sums)
	return os.WriteFile(filepath.Join(dir, "SHA256SUMS"), sums, 0o644)
}

func run(env []string, name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	return nil
}

// buildDeb packages a binary, and returns the package's path.
func buildDeb(binary, arch string) (string, error) {
	build, err := buildinfo.ReadFile(binary)
	if err != nil {
		return "", err
	}
	// To Debian a tilde marks what comes before a release.
	version, tagged := strings.CutPrefix(strings.ReplaceAll(build.Main.Version, "-", "~"), "v")
	if !tagged {
		return "", fmt.Errorf("the version is %s; build from a git checkout", build.Main.Version)
	}
	root, err := os.MkdirTemp("", "firn-deb-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(root)
	const own = "internal/release/deb/"
	for _, file := range []struct {
		from, to string
		mode     os.FileMode
	}{
		{binary, "usr/bin/firn", 0o755},
		{"terraform/files/firn.service", "lib/systemd/system/firn.service", 0o644}, // where the module must have it
		{"LICENSE", "usr/share/doc/firn/copyright", 0o644},
		{own + "server.properties", "etc/firn/server.properties", 0o644},
		{own + "control", "DEBIAN/control", 0o644},
		{own + "conffiles", "DEBIAN/conffiles", 0o644},
		{own + "postinst", "DEBIAN/postinst", 0o755},
		{own + "prerm", "DEBIAN/prerm", 0o755},
	} {
		content, err := os.ReadFile(file.from)
		if file.to == "DEBIAN/control" {
			content = fmt.Appendf(content, "Version: %s\nArchitecture: %s\n", version, arch)
		}
		to := filepath.Join(root, file.to)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, content, file.mode)); err != nil {
			return "", err
		}
	}
	deb := filepath.Join(filepath.Dir(binary), fmt.Sprintf("firn_%s_%s.deb", version, arch))
	return deb, errors.Join(os.Chmod(root, 0o755), run(nil, "dpkg-deb", "--root-owner-group", "-Zgzip", "--build", root, deb))
}
