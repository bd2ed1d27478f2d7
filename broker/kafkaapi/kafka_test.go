//go:build realparts

package kafkaapi_test

import (
	"context"
	"os"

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
		return kafka.Addr, func() {
			kafka.Kill()
			os.RemoveAll(dir)
		}, nil
	}
}
