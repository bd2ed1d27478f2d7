//go:build realparts

package terraform

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/localstack/launch"
)

// workspace is a copy of the module whose example talks to an emulator, and to nothing else.
type workspace struct {
	t         *testing.T
	dir, moto string
}

func execute(t *testing.T, dir, input string, words ...string) (string, error) {
	t.Helper()
	cmd, err := launch.Command(t.Context(), words[0], words[1:]...)
	require.NoError(t, err)
	cmd.Dir, cmd.Stdin, cmd.Env = dir, strings.NewReader(input), append(cmd.Env, "CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1", "TF_CLI_ARGS=-no-color")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

var progress = regexp.MustCompile(`(?m)^.*: (Refreshing|Read|Creat|Still|Destr|Opening|Closing).*\n`)

func must(t *testing.T, dir, input string, words ...string) string {
	t.Helper()
	out, err := execute(t, dir, input, words...)
	require.NoError(t, err, "%s\n%s", words, progress.ReplaceAllString(out, ""))
	return out
}

func write(t *testing.T, path, content string) string {
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func reservePort(t *testing.T) string {
	addr, lock, err := launch.ReservePort()
	require.NoError(t, err)
	t.Cleanup(func() { lock.Close() })
	return addr
}

func newWorkspace(t *testing.T) workspace {
	addr := reservePort(t)
	host, port, _ := net.SplitHostPort(addr)
	ctx, stop := context.WithCancel(context.Background())
	moto, err := launch.Command(ctx, "moto_server", "-H", host, "-p", port)
	require.NoError(t, err)
	require.NoError(t, moto.Start())
	t.Cleanup(func() {
		stop()
		_ = moto.Wait() // it was killed
	})
	w := workspace{t, t.TempDir(), "http://" + addr}
	require.NoError(t, os.CopyFS(w.dir, os.DirFS(".")))
	var endpoints []byte
	for service := range strings.FieldsSeq("ec2 iam route53 s3 s3control secretsmanager ssm sts") {
		endpoints = fmt.Appendf(endpoints, "%s = %q\n", service, w.moto)
	}
	// S3 Control puts the account in the host name, which only a proxy setting keeps on loopback.
	write(t, filepath.Join(w.dir, "example/emulator_override.tf"), fmt.Sprintf(`provider "aws" {
		skip_credentials_validation = true
		skip_metadata_api_check = true
		s3_use_path_style = true
		http_proxy = %[1]q
		https_proxy = %[1]q
		endpoints {
		%s}
	}`, w.moto, endpoints))
	write(t, filepath.Join(w.dir, "example/terraform.tfvars"), fmt.Sprintf("client_cidrs = [\"10.42.0.0/16\"]\nreplay_count = 1\nbinary = %q", write(t, filepath.Join(w.dir, "firn"), "a binary")))
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	}, 2*time.Minute, 100*time.Millisecond)
	return w
}

func (w workspace) try(args ...string) (string, error) {
	return execute(w.t, filepath.Join(w.dir, "example"), "", append([]string{"terraform"}, args...)...)
}

func (w workspace) run(args ...string) string {
	w.t.Helper()
	return must(w.t, filepath.Join(w.dir, "example"), "", append([]string{"terraform"}, args...)...)
}

// call makes one request to the emulator, which checks no signature but takes the service from it.
func (w workspace) call(method, path, service, target, body string) string {
	req, err := http.NewRequestWithContext(w.t.Context(), method, w.moto+path, strings.NewReader(body))
	require.NoError(w.t, err)
	req.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/"+service+"/aws4_request, SignedHeaders=host, Signature=0")
	req.Header.Set("X-Amz-Target", target)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(w.t, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	require.NoError(w.t, err)
	require.Less(w.t, resp.StatusCode, http.StatusMultipleChoices, "%s", reply)
	return string(reply)
}

func (w workspace) secret(arn string) string {
	var reply struct{ SecretString string }
	text := w.call(http.MethodPost, "/", "secretsmanager", "secretsmanager.GetSecretValue", fmt.Sprintf(`{"SecretId": %q}`, arn))
	require.NoError(w.t, json.Unmarshal([]byte(text), &reply))
	return reply.SecretString
}

// resources returns the attributes of the module's resources of a type, by their keys.
func (w workspace) resources(kind, name string) map[string]map[string]any {
	var state struct {
		Resources []struct {
			Type, Name string
			Instances  []struct {
				Key        any `json:"index_key"`
				Attributes map[string]any
			}
		}
	}
	require.NoError(w.t, json.Unmarshal([]byte(w.state()), &state))
	found := map[string]map[string]any{}
	for _, r := range state.Resources {
		for i := 0; r.Type == kind && r.Name == name && i < len(r.Instances); i++ {
			found[fmt.Sprint(r.Instances[i].Key)] = r.Instances[i].Attributes
		}
	}
	return found
}

func (w workspace) state() string {
	text, err := os.ReadFile(filepath.Join(w.dir, "example/terraform.tfstate"))
	require.NoError(w.t, err)
	return string(text)
}

func TestTheModuleDeploysAClusterThatWorks(t *testing.T) {
	must(t, ".", "", "terraform", "fmt", "-check", "-diff", "-recursive")
	must(t, ".", "", "tflint", "--recursive")
	w := newWorkspace(t)
	w.run("init")
	w.run("validate")
	must(t, w.dir, "", "terraform", "init")
	require.Contains(t, must(t, w.dir, "", "env", "AWS_ENDPOINT_URL="+w.moto, "terraform", "test"), " 0 failed")

	// The emulator speaks plain HTTP, which the bucket's policy would refuse.
	write(t, filepath.Join(w.dir, "emulator_override.tf"), `resource "aws_s3_bucket_policy" "history" { count = 0 }`)
	w.run("apply", "-auto-approve", "-parallelism=30")
	w.run("plan", "-detailed-exitcode")
	bucket := w.resources("aws_s3_bucket", "history")["<nil>"]["id"].(string)
	t.Run("its settings", func(t *testing.T) { runOnLoopback(t, workspace{t, w.dir, w.moto}, bucket) })

	// Whatever else changes, the instances stay.
	plan := w.run("plan", "-var=instance_type=i4i.xlarge", `-var=settings={"num.partitions"="9"}`, `-var=zones=["c","a","d"]`,
		`-var=client_cidrs=["10.1.0.0/16"]`, "-var=binary="+write(t, filepath.Join(w.dir, "newer"), "another binary"))
	require.Contains(t, plan, "aws_s3_object.binary must be replaced")
	require.NotContains(t, plan, "# module.firn.aws_instance")
	require.Contains(t, w.run("plan", "-refresh=false", `-replace=module.firn.aws_instance.node["broker-2"]`), "Plan: 1 to add, 1 to change, 1 to destroy")

	w.call(http.MethodPut, "/"+bucket+"/firn/precious", "s3", "", "history")
	out, err := w.try("destroy", "-auto-approve", "-parallelism=30")
	require.Error(t, err)
	require.Contains(t, out, "BucketNotEmpty")
	require.Equal(t, "history", w.call(http.MethodGet, "/"+bucket+"/firn/precious", "s3", "", ""))
	w.call(http.MethodDelete, "/"+bucket+"/firn/precious", "s3", "", "")
	w.run("destroy", "-auto-approve")
	require.Empty(t, w.run("state", "list"))

	w.call(http.MethodPut, "/accepted", "s3", "", "")
	must(t, "..", "", "go", "test", "-count=1", "./tiering/bucket", "-run", "AnyBucket", "-args", "-bucket=s3://accepted/a", "-endpoint="+w.moto)
}
