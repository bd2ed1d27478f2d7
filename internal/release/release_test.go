//go:build realparts

package main

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"firn/localstack/launch"
)

// in runs a program in a folder. The input is its standard input.
func in(t *testing.T, dir, input string, words ...string) string {
	t.Helper()
	cmd, err := launch.Command(t.Context(), words[0], words[1:]...)
	require.NoError(t, err)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// requireMainJob has a binary write records, move them to the bucket and read them back from there.
func requireMainJob(t *testing.T, binary, settingsFile string) {
	dir := t.TempDir()
	minio, err := launch.StartMinIO(t.Context(), t.TempDir())
	require.NoError(t, err)
	defer minio.Kill()
	firn, err := launch.NewFirn(binary, dir, "bucket.url=s3://"+launch.Bucket, "bucket.endpoint="+minio.Endpoint)
	require.NoError(t, err)
	firn.File = settingsFile
	require.NoError(t, firn.Restart(t.Context()))
	defer firn.Kill()
	client := func(input, args string) string {
		return in(t, dir, input, strings.Fields(binary+" "+args+" --brokers "+firn.Addr)...)
	}
	client("", "topic create t --config segment.ms=1 --config local.retention.bytes=0")
	client("a\nb\n", "produce t")
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Regexp(c, ` 0-1 +- +0 B`, client("", "topic describe t")) }, time.Minute, 50*time.Millisecond)
	require.Equal(t, "a\nb\n", client("", "consume t --exit"))
	require.Regexp(t, `^firn v\d+\.\d+\.\d+`, in(t, dir, "", binary, "version"))
	require.NoError(t, firn.Stop())
}

func TestThePackageWorksOutsideTheCheckout(t *testing.T) {
	dist, root := t.TempDir(), t.TempDir()
	t.Chdir("../..")
	require.NoError(t, release(dist, []string{"linux/" + runtime.GOARCH}))
	t.Chdir(root)
	require.Equal(t, 2, strings.Count(in(t, dist, "", "sha256sum", "--check", "SHA256SUMS"), ": OK"))
	debs, err := filepath.Glob(filepath.Join(dist, "*.deb"))
	require.NoError(t, err)
	in(t, root, "", "dpkg-deb", "--extract", debs[0], root)

	binary := filepath.Join(root, "usr/bin/firn")
	program, err := elf.Open(binary)
	require.NoError(t, err)
	defer program.Close()
	require.Nil(t, program.Section(".interp"), "it is static")
	unit, err := os.ReadFile(filepath.Join(root, "lib/systemd/system/firn.service"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile("firn.service", []byte(strings.ReplaceAll(string(unit), "=/usr/bin/", "="+root+"/usr/bin/")), 0o644))
	require.Empty(t, in(t, root, "", "systemd-analyze", "verify", "--recursive-errors=no", "./firn.service"))

	requireMainJob(t, binary, filepath.Join(root, "etc/firn/server.properties"))
}

func TestGoInstallWorksInAClone(t *testing.T) {
	checkout, err := filepath.Abs("../..")
	require.NoError(t, err)
	dir := t.TempDir()
	t.Setenv("GOBIN", dir)
	in(t, dir, "", "git", "clone", "--quiet", "file://"+checkout, "source")
	in(t, filepath.Join(dir, "source"), "", "go", "install", "-buildvcs=auto", "./cmd/firn")
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "source")))
	t.Chdir(dir)
	requireMainJob(t, filepath.Join(dir, "firn"), "")
}
