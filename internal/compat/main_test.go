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

var compileJava = sync.OnceValue(func() error {
	sources, err := filepath.Glob("testdata/java/*.java")
	if err != nil {
		return err
	}
	return launch.CompileJava(context.Background(), buildDir, sources...)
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
