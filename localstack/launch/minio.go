package launch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// Bucket is the bucket that StartMinIO creates.
const Bucket = "firn"

// MinIO is a running S3 server.
type MinIO struct {
	*Process
	Endpoint  string // http://127.0.0.1:PORT
	AccessKey string
	SecretKey string

	addr string
}

// StartMinIO runs the `minio` on PATH with its data in dir, and creates Bucket.
func StartMinIO(ctx context.Context, dir string) (*MinIO, error) {
	process, err := newProcess("minio", dir)
	if err != nil {
		return nil, err
	}
	addr, err := process.reservePort()
	if err != nil {
		return nil, err
	}
	m := &MinIO{Process: process, Endpoint: "http://" + addr, AccessKey: accessKey, SecretKey: secretKey, addr: addr}
	// MinIO takes a top-level folder for a bucket, which saves us an S3 client.
	if err := os.MkdirAll(filepath.Join(m.dataDir(), Bucket), 0o755); err != nil {
		return nil, fmt.Errorf("create MinIO's bucket: %w", err)
	}
	if err := m.serve(ctx); err != nil {
		return nil, err
	}
	return m, nil
}

// Restart stops MinIO if it is running, and starts it on the same port and data.
func (m *MinIO) Restart(ctx context.Context) error {
	if err := m.Stop(); err != nil {
		return err
	}
	return m.serve(ctx)
}

// AddReader makes a user who may only list and read Bucket, and returns the variables that log in as it. It needs `mc`.
func (m *MinIO) AddReader(ctx context.Context) (env []string, _ error) {
	const name, secret = "reader", "reader-secret"
	policy := filepath.Join(m.dir, "reader.json")
	err := os.WriteFile(policy, []byte(`{"Version": "2012-10-17", "Statement": [
		{"Effect": "Allow", "Action": "s3:ListBucket", "Resource": "arn:aws:s3:::`+Bucket+`"},
		{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::`+Bucket+`/*"}]}`), 0o644)
	if err != nil {
		return nil, err
	}
	for _, args := range [][]string{
		{"user", "add", "local", name, secret},
		{"policy", "create", "local", name, policy},
		{"policy", "attach", "local", name, "--user", name},
	} {
		cmd, err := Command(ctx, "mc", append([]string{"--quiet", "--config-dir", filepath.Join(m.dir, "mc"), "admin"}, args...)...)
		if err != nil {
			return nil, err
		}
		cmd.Env = append(cmd.Env, "MC_HOST_local=http://"+accessKey+":"+secretKey+"@"+m.addr)
		if err := finish(cmd); err != nil {
			return nil, fmt.Errorf("add a reader to MinIO: %w", err)
		}
	}
	return []string{"AWS_ACCESS_KEY_ID=" + name, "AWS_SECRET_ACCESS_KEY=" + secret}, nil
}

func (m *MinIO) dataDir() string {
	return filepath.Join(m.dir, "data")
}

func (m *MinIO) serve(ctx context.Context) error {
	cmd, err := Command(context.WithoutCancel(ctx), "minio", "server", m.dataDir(),
		"--address", m.addr, "--certs-dir", filepath.Join(m.dir, "certs"), "--quiet")
	if err != nil {
		return err
	}
	cmd.Env = append(cmd.Env, "MINIO_ROOT_USER="+accessKey, "MINIO_ROOT_PASSWORD="+secretKey)
	// The "live" and "ready" checks pass before MinIO takes writes.
	_, err = m.start(ctx, cmd, func(ctx context.Context) error {
		return probeHTTP(ctx, m.Endpoint+"/minio/health/cluster")
	})
	return err
}
