package launch

import (
	"context"
	_ "embed"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
)

// KafkaVersion is the release of Apache Kafka that StartKafka and KafkaTool run.
const KafkaVersion = "4.4.0"

//go:embed kafka.pom.xml
var kafkaPOM string

// kafkaClasspath fetches Kafka's jars into the user's cache folder on first use.
func kafkaClasspath(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a folder for Kafka's jars: %w", err)
	}
	// The checksum makes a changed pom fetch afresh.
	dir := filepath.Join(cache, "firn", fmt.Sprintf("kafka-%s-%08x", KafkaVersion, crc32.ChecksumIEEE([]byte(kafkaPOM))))
	if !exists(dir) {
		if err := fetchKafka(ctx, dir); err != nil {
			return "", fmt.Errorf("fetch Kafka %s into %s: %w", KafkaVersion, dir, err)
		}
	}
	return filepath.Join(dir, "*"), nil
}

// fetchKafka makes dir appear whole or not at all, since several test binaries
// may fetch at once and any of them may be interrupted.
func fetchKafka(ctx context.Context, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(dir), "fetch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	pom, jars := filepath.Join(work, "pom.xml"), filepath.Join(work, "jars")
	if err := os.WriteFile(pom, []byte(kafkaPOM), 0o644); err != nil {
		return err
	}
	cmd, err := Command(ctx, "mvn", "--batch-mode", "--quiet", "--file", pom,
		"dependency:copy-dependencies", "-Dkafka.version="+KafkaVersion, "-DoutputDirectory="+jars)
	if err != nil {
		return err
	}
	if err := runToEnd(cmd); err != nil {
		return err
	}
	if err := os.Rename(jars, dir); err != nil && !exists(dir) {
		return err
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
