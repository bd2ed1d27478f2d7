package launch

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// The credentials that MinIO accepts and that every child is given.
const (
	accessKey = "firn-local"
	secretKey = "firn-local-secret"
)

// Command prepares a program to run in the same closed environment as the
// servers. If the program is missing, the error says how to install it.
func Command(ctx context.Context, name string, args ...string) (*exec.Cmd, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, installHint(name))
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = childEnv()
	cmd.SysProcAttr = dieWithParent()
	return cmd, nil
}

// BucketEnv returns the variables that let an S3 client use MinIO and keep it
// from looking for credentials anywhere else. Children get them already; set
// them to open the bucket from this process.
func BucketEnv() map[string]string {
	return map[string]string{
		"AWS_ACCESS_KEY_ID":           accessKey,
		"AWS_SECRET_ACCESS_KEY":       secretKey,
		"AWS_REGION":                  "us-east-1",
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	}
}

// childEnv drops the user's own settings and credentials, which would change
// what a test measures or send it to a real account.
func childEnv() []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		prefix, _, _ := strings.Cut(variable, "_")
		return slices.Contains([]string{"FIRN", "AWS", "MINIO", "OTEL"}, prefix)
	})
	for name, value := range BucketEnv() {
		env = append(env, name+"="+value)
	}
	return append(env, "MINIO_UPDATE=off", "MINIO_BROWSER=off")
}

func installHint(name string) string {
	switch name {
	case "minio", "mc":
		return "install it with `brew install minio minio-mc`, or with `micromamba create -p DIR -c conda-forge minio-server minio-client` and put DIR/bin on PATH"
	case "java", "javac":
		return "install a JDK, 17 or newer, for example with `apt-get install default-jdk-headless`"
	case "mvn":
		return "install Maven, for example with `apt-get install maven`"
	case "kcat", "python3", "npm", "prometheus", "chromium":
		return "install it, for example with `apt-get install " + name + "`"
	default:
		return "install or build it first"
	}
}

func runToEnd(ctx context.Context, name string, args ...string) error {
	cmd, err := Command(ctx, name, args...)
	if err != nil {
		return err
	}
	return finish(cmd)
}

// finish runs a short-lived command and puts its output in the error.
func finish(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, tail(string(output)))
	}
	return nil
}

// tail shortens output to what fits in an error message.
func tail(output string) string {
	const limit = 16 << 10
	if len(output) <= limit {
		return output
	}
	return "..." + output[len(output)-limit:]
}
