//go:build realparts

package terraform

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"firn/internal/certs"
	"firn/internal/certs/certtest"
	"firn/localstack/launch"
)

// filesOf returns what cloud-init would write on an instance, by path.
func filesOf(t *testing.T, instance map[string]any) map[string]string {
	var userData struct {
		Files []struct{ Path, Content string } `yaml:"write_files"`
	}
	const mostUserData = 16 << 10
	require.Less(t, len(instance["user_data"].(string)), mostUserData)
	require.NoError(t, yaml.Unmarshal([]byte(instance["user_data"].(string)), &userData))
	files := map[string]string{}
	for _, f := range userData.Files {
		files[f.Path] = f.Content
	}
	return files
}

// runOnLoopback starts the nodes from their user data and secrets, on a MinIO that enforces
// their roles' policies. Only addresses and folders are changed, and so the certificate too.
func runOnLoopback(t *testing.T, w workspace, bucket string) {
	dir, authority := t.TempDir(), certtest.NewAuthority(t)
	binary, err := launch.BuildFirn(t.Context(), dir)
	require.NoError(t, err)
	policy := func(role string) string {
		return strings.ReplaceAll(w.resources("aws_iam_role_policy", "history")[role]["policy"].(string), bucket, launch.Bucket)
	}
	minio, err := launch.StartMinIOWithPolicy(t.Context(), t.TempDir(), policy("broker"))
	require.NoError(t, err)
	defer minio.Kill()
	reader, err := minio.AddUser(t.Context(), "reader", policy("replay"))
	require.NoError(t, err)

	instances, nodes := w.resources("aws_instance", "node"), map[string]*launch.Firn{}
	moves := []string{bucket, launch.Bucket, "/run/firn/keystore.pem", authority.Issue("node", time.Hour), "/run/firn", dir}
	for name := range instances {
		nodes[name], err = launch.NewFirn(binary, filepath.Join(dir, name))
		require.NoError(t, err)
		nodes[name].PeerAddr = reservePort(t)
		defer nodes[name].Kill()
		moves = append(moves, name+".firn.internal:9094", nodes[name].Addr, name+".firn.internal:9093", nodes[name].PeerAddr)
	}
	for name, node := range nodes {
		files := filesOf(t, instances[name])
		secret := func(variable string) string {
			return w.secret(regexp.MustCompile(variable + `='(.*)'`).FindStringSubmatch(files["/etc/firn/instance"])[1])
		}
		pair, err := certs.KeyPair(write(t, filepath.Join(dir, "issued.pem"), secret("TLS_SECRET")))
		require.NoError(t, err)
		require.NoError(t, pair.Leaf.VerifyHostname(name+".firn.internal"))
		if node.Env = reader; name != "replay-1" {
			node.Env = []string{"FIRN_CLUSTER_SECRET=" + secret("CLUSTER_SECRET")}
			write(t, filepath.Join(dir, "admin-password"), secret("ADMIN_SECRET")+"\n")
			require.NotContains(t, w.state(), secret("CLUSTER_SECRET"))
			require.NotContains(t, w.state(), secret("ADMIN_SECRET"))
		}
		own := append(slices.Clip(moves), "0.0.0.0:9094", node.Addr, "0.0.0.0:9093", node.PeerAddr, "/var/lib/firn/data", node.DataDir)
		node.UseFile(write(t, filepath.Join(dir, name+".properties"), strings.NewReplacer(own...).Replace(files["/etc/firn/server.properties"])))
		node.Set("bucket.endpoint="+minio.Endpoint, "bucket.driver=aws")
	}
	cluster := &launch.Cluster{Nodes: []*launch.Firn{nodes["broker-1"], nodes["broker-2"], nodes["broker-3"]}}
	require.NoError(t, cluster.Start(t.Context()))

	write(t, filepath.Join(dir, "client.properties"), strings.NewReplacer(moves...).Replace(w.run("output", "-raw", "client_properties")))
	require.NoError(t, os.Link(authority.File, filepath.Join(dir, "ca.pem")))
	firn := func(input, args string) string {
		return must(t, dir, input, strings.Fields(binary+" "+args+" --command-config client.properties --user admin --password-file admin-password")...)
	}
	require.Regexp(t, `(?s)yes +us-east-1a.*yes +us-east-1b.*yes +us-east-1c`, firn("", "cluster status --wait --expect 3"))
	// A segment of this size is uploaded in parts.
	text := strings.Repeat(strings.Repeat("x", 9999)+"\n", 2000)
	firn("", "topic create t --config segment.bytes=17MiB --config local.retention.bytes=0")
	firn(text, "produce t")
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Regexp(c, ` 0-1\d{3} +1\d{3}-1999 `, firn("", "topic describe t")) }, time.Minute, 100*time.Millisecond)

	// A replaced instance has nothing but its settings.
	require.NoError(t, nodes["broker-2"].Wipe())
	require.NoError(t, nodes["broker-2"].Restart(t.Context()))
	firn("", "cluster status --wait --expect 3")
	require.True(t, text == firn("", "consume t --exit"))

	firn("", "cluster flush")
	require.NoError(t, nodes["replay-1"].Restart(t.Context()))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.True(c, text == firn("", fmt.Sprint("consume t --exit --brokers ", nodes["replay-1"].Addr)))
	}, time.Minute, 100*time.Millisecond)

	doctor, err := nodes["broker-1"].Command(t.Context(), "doctor")
	require.NoError(t, err)
	require.NoError(t, doctor.Run())
	nodes["broker-1"].Set("bucket.url=s3://" + launch.Bucket + "/elsewhere")
	doctor, err = nodes["broker-1"].Command(t.Context(), "doctor")
	require.NoError(t, err)
	out, _ := doctor.Output()
	require.Contains(t, string(out), "needs s3:PutObject", "the role is limited to its prefix")
}
