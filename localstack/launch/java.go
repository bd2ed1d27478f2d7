package launch

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// SimpleLogger is a binding for Kafka's version of slf4j, without which it logs nothing.
const SimpleLogger = "org.slf4j:slf4j-simple:1.7.36"

// Jars are Maven artifacts, each as "group:artifact:version". They and their dependencies are fetched on first use.
type Jars []string

// Program prepares a main class of the jars or of dir, which may be empty. The JVM
// is tuned to start quickly, not to run fast. Warnings go to standard error.
func (j Jars) Program(ctx context.Context, dir, class string, args ...string) (*exec.Cmd, error) {
	options := []string{"-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"}
	return j.java(ctx, dir, options, class, args...)
}

// Compile compiles sources against the jars into dir. Any warning about the sources is an error.
func (j Jars) Compile(ctx context.Context, dir string, sources ...string) error {
	classpath, err := j.classpath(ctx)
	if err != nil {
		return err
	}
	options := []string{"-J-XX:TieredStopAtLevel=1", "-Xlint:all,-path,-classfile", "-Werror", "-proc:none", "-encoding", "UTF-8", "-cp", classpath, "-d", dir}
	if err := runToEnd(ctx, "javac", append(options, sources...)...); err != nil {
		return fmt.Errorf("compile Java: %w", err)
	}
	return nil
}

func (j Jars) java(ctx context.Context, dir string, options []string, class string, args ...string) (*exec.Cmd, error) {
	classpath, err := j.classpath(ctx)
	if err != nil {
		return nil, err
	}
	if dir != "" {
		classpath = dir + string(filepath.ListSeparator) + classpath
	}
	// Java 17 takes its text encoding from the locale, which may be plain ASCII.
	return Command(ctx, "java", slices.Concat(options, []string{"-Dfile.encoding=UTF-8", "-cp", classpath, class}, args)...)
}

func (j Jars) classpath(ctx context.Context) (string, error) {
	dir, err := cached("jars", j, func(dir string) error {
		pom := []byte("<project><modelVersion>4.0.0</modelVersion><groupId>firn</groupId><artifactId>jars</artifactId><version>1</version><dependencies>")
		for _, jar := range j {
			name := strings.Split(jar, ":")
			pom = fmt.Appendf(pom, "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>", name[0], name[1], name[2])
		}
		file := filepath.Join(dir, "pom.xml")
		if err := os.WriteFile(file, append(pom, "</dependencies></project>"...), 0o644); err != nil {
			return err
		}
		return runToEnd(ctx, "mvn", "--batch-mode", "--quiet", "--file", file, "dependency:copy-dependencies", "-DoutputDirectory="+dir)
	})
	return filepath.Join(dir, "*"), err
}
