//go:build realparts

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/internal/config"
	"firn/localstack/launch"
)

func output(t *testing.T, name string, args ...string) string {
	cmd, err := launch.Command(t.Context(), name, args...)
	require.NoError(t, err)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	require.NoError(t, err)
	return string(out)
}

func TestTheDemoReplaysAMonthFromTheBucketAndCtrlCLeavesNothing(t *testing.T) {
	program, scratch := filepath.Join(t.TempDir(), "localstack"), t.TempDir()
	output(t, "go", "build", "-o", program, ".")
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd, err := launch.Command(ctx, program, "--demo", "--replay=1s", "--broker=", "--console=")
	require.NoError(t, err)
	cmd.Env, cmd.Stderr = append(cmd.Env, "TMPDIR="+scratch), t.Output()
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	var printed string
	for lines := bufio.NewScanner(stdout); !strings.Contains(printed, "read all 240000 events"); printed += lines.Text() + "\n" {
		require.True(t, lines.Scan(), printed)
	}

	client := regexp.MustCompile(`Client +(\S+) topic list (.*)`).FindStringSubmatch(printed)
	firn := func(args string) string { return output(t, client[1], strings.Fields(args+" "+client[2])...) }
	require.Regexp(t, `(?m)^5 .* 0-3\d{4} +3\d{4}-4\d{4} `, firn("topic describe orders"), "what is in the bucket, and what is local")
	require.Equal(t, string(demo{}.event(5, 123).Value)+"\n", firn("consume orders --partition 5 --offset 123:124"))

	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.NoError(t, cmd.Wait())
	for _, addr := range regexp.MustCompile(`127\.0\.0\.1:\d+`).FindAllString(printed, -1) {
		_, err := net.Dial("tcp", addr)
		require.Error(t, err, addr)
	}
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestAMissingMinIOIsToldWithHowToInstallIt(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	require.ErrorContains(t, run(t.Context(), options{}, t.Output()), "conda-forge minio-server")
}

func TestTheComposeFilePinsItsImagesKeepsToLoopbackAndHasValidSettings(t *testing.T) {
	for envFile, store := range map[string]string{".env": "minio", "localstack.env": "localstack"} {
		var project struct {
			Services map[string]struct {
				Image       string
				Build       any
				Environment map[string]string
				Ports       []struct {
					HostIP string `json:"host_ip"`
				}
			}
		}
		require.NoError(t, json.Unmarshal([]byte(output(t, "docker-compose", "--env-file", envFile, "config", "--format", "json")), &project))
		require.Len(t, project.Services, brokers+3)
		require.Contains(t, project.Services, store)
		for name, service := range project.Services {
			for _, port := range service.Ports {
				require.Equal(t, "127.0.0.1", port.HostIP, name)
			}
			if service.Build == nil {
				require.Regexp(t, `:\D*\d+[.-]\d+[.-]\d+`, service.Image)
				continue
			}
			var env []string
			for variable, value := range service.Environment {
				env = append(env, variable+"="+value)
			}
			cfg, err := config.Load(config.Sources{Env: env})
			require.NoError(t, err)
			require.Len(t, cfg.Cluster.Voters, brokers)
			require.Contains(t, cfg.Bucket.Endpoint, store)
			require.Equal(t, map[string]string{"minio": "minio", "localstack": "aws"}[store], cfg.Bucket.Driver)
		}
	}
}
