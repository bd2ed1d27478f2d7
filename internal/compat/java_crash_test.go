//go:build realparts

package compat

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// copier is a running Copier.java.
type copier struct {
	cmd      *exec.Cmd
	limits   io.WriteCloser
	progress *bufio.Scanner
	copied   int
}

func (b *broker) startCopier(t *testing.T, from, to, protocol string) *copier {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 4*patience)
	c := &copier{cmd: b.javaProgram(ctx, t, "Copier", from, to, protocol)}
	var warnings strings.Builder
	c.cmd.Stderr = &warnings
	stdout, err := c.cmd.StdoutPipe()
	require.NoError(t, err)
	c.progress = bufio.NewScanner(stdout)
	c.limits, err = c.cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, c.cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = c.cmd.Wait() // Only a failed test has not waited yet.
		if t.Failed() {
			t.Logf("the copier of the %s protocol said:\n%s", protocol, warnings.String())
		}
	})
	return c
}

func (c *copier) allow(t *testing.T, count int) {
	t.Helper()
	_, err := fmt.Fprintln(c.limits, count)
	require.NoError(t, err)
}

func (c *copier) await(t *testing.T, count int) {
	t.Helper()
	for c.copied < count {
		require.True(t, c.progress.Scan(), "the copier ended after %d records", c.copied)
		var err error
		c.copied, err = strconv.Atoi(c.progress.Text())
		require.NoError(t, err)
	}
}

func TestJavaCopiesExactlyOnceThroughTenCrashes(t *testing.T) {
	t.Parallel()
	const input, partitions, crashes, stage = "input", 3, 10, 600
	const count = (crashes + 1) * stage
	b := startCoordinator(t)
	b.fillBucket(t, input, partitions, count)
	// Each protocol has a group and an output topic of its name.
	protocols := []string{"classic", "consumer"}
	var copiers []*copier
	for _, protocol := range protocols {
		b.createPartitioned(t, protocol, partitions)
		copiers = append(copiers, b.startCopier(t, input, protocol, protocol))
	}

	for done := 0; done < count; done += stage {
		// Both begin a stage at once, so that both are busy when the broker dies.
		for _, c := range copiers {
			c.allow(t, done+stage)
		}
		if done > 0 {
			copiers[done/stage%2].await(t, done+stage/10)
			// Without this it would die at the same step of a transaction each time.
			time.Sleep(rand.N(20 * time.Millisecond))
			b.crash()
		}
		for _, c := range copiers {
			c.await(t, done+stage)
		}
	}
	for _, c := range copiers {
		require.NoError(t, c.limits.Close())
		require.NoError(t, c.cmd.Wait())
	}

	for _, protocol := range protocols {
		b.requireNumbered(t, protocol, count)
		b.requireCommitted(t, protocol, input, slices.Repeat([]int64{count / partitions}, partitions)...)
	}
	b.moveToBucket(t, protocols...)
	for _, protocol := range protocols {
		b.requireNumbered(t, protocol, count)
	}
}
