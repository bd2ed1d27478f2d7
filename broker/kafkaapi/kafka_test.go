//go:build realparts

package kafkaapi_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"firn/localstack/launch"
)

func init() {
	startKafka = func() (string, func(), error) {
		dir, err := os.MkdirTemp("", "kafka")
		if err != nil {
			return "", nil, err
		}
		kafka, err := launch.StartKafka(context.Background(), dir)
		if err != nil {
			return "", nil, err
		}
		// A second Kafka enforces ACLs, and starts only if a test asks for it.
		var second *launch.Kafka
		loginAddr := sync.OnceValues(func() (addr string, err error) {
			second, addr, err = launch.StartKafkaWithACLs(context.Background(), filepath.Join(dir, "guarded"), smallInternalTopics()...)
			return addr, err
		})
		guardedKafka = func() (string, string, error) {
			addr, err := loginAddr()
			if err != nil {
				return "", "", err
			}
			return second.Addr, addr, nil
		}
		return kafka.Addr, func() {
			if second != nil {
				second.Kill()
			}
			kafka.Kill()
			os.RemoveAll(dir)
		}, nil
	}
}
