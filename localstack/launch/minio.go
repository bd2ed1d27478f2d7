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

	addr, root string
}

// StartMinIO runs the `minio` on PATH with its data in dir, and creates Bucket. Children log in as its root.
func StartMinIO(ctx context.Context, dir string) (*MinIO, error) {
	return startMinIO(ctx, dir, accessKey)
}

// StartMinIOWithPolicy is StartMinIO for children who may do only what an IAM policy allows. It needs `mc`.
func StartMinIOWithPolicy(ctx context.Context, dir, policy string) (*MinIO, error) {
	m, err := startMinIO(ctx, dir, "firn-root")
	if err != nil {
		return nil, err
	}
	if _, err := m.AddUser(ctx, accessKey, policy); err != nil {
		m.Kill()
		return nil, err
	}
	return m, nil
}

func startMinIO(ctx context.Context, dir, root string) (*MinIO, error) {
	process, err := newProcess("minio", dir)
	if err != nil {
		return nil, err
	}
	addr, err := process.reservePort()
	if err != nil {
		return nil, err
	}
	m := &MinIO{Process: process, Endpoint: "http://" + addr, AccessKey: accessKey, SecretKey: secretKey, addr: addr, root: root}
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

// AddUser makes a user with an IAM policy, and returns the variables that log in as it. It needs `mc`.
func (m *MinIO) AddUser(ctx context.Context, name, policy string) (env []string, _ error) {
	file := filepath.Join(m.dir, name+".json")
	if err := os.WriteFile(file, []byte(policy), 0o644); err != nil {
		return nil, err
	}
	for _, args := range [][]string{
		{"user", "add", "local", name, secretKey},
		{"policy", "create", "local", name, file},
		{"policy", "attach", "local", name, "--user", name},
	} {
		cmd, err := Command(ctx, "mc", append([]string{"--quiet", "--config-dir", filepath.Join(m.dir, "mc"), "admin"}, args...)...)
		if err != nil {
			return nil, err
		}
		cmd.Env = append(cmd.Env, "MC_HOST_local=http://"+m.root+":"+secretKey+"@"+m.addr)
		if err := finish(cmd); err != nil {
			return nil, fmt.Errorf("add a user to MinIO: %w", err)
		}
	}
	return []string{"AWS_ACCESS_KEY_ID=" + name, "AWS_SECRET_ACCESS_KEY=" + secretKey}, nil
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
	cmd.Env = append(cmd.Env, "MINIO_ROOT_USER="+m.root, "MINIO_ROOT_PASSWORD="+secretKey)
	// The "live" and "ready" checks pass before MinIO takes writes.
	_, err = m.start(ctx, cmd, func(ctx context.Context) error {
		return probeHTTP(ctx, m.Endpoint+"/minio/health/cluster")
	})
	return err
}
