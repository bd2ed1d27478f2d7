//go:build realparts

package compat

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"firn/localstack/launch"
)

// buildDir holds what is built once for all tests.
var buildDir string

var firnBinary = sync.OnceValues(func() (string, error) { return launch.BuildFirn(context.Background(), buildDir) })

func kafkaJars() launch.Jars {
	return launch.KafkaJars("kafka-streams")
}

// connectJars are Connect, its file connectors and MirrorMaker.
func connectJars() launch.Jars {
	return launch.Jars{launch.SimpleLogger, "org.apache.kafka:connect-runtime:4.3.1", "org.apache.kafka:connect-file:4.3.1", "org.apache.kafka:connect-mirror:4.3.1"}
}

var compileJava = sync.OnceValue(func() error {
	sources, err := filepath.Glob("testdata/java/*.java")
	if err != nil {
		return err
	}
	return kafkaJars().Compile(context.Background(), buildDir, sources...)
})

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "firn-compat"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}
