package main

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

type version struct {
	// Version is the tag that was built, or else names the commit.
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Show which release this is",
		Example: `  firn version --json`,
		Args:    withUsage(cobra.NoArgs),
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		build, _ := debug.ReadBuildInfo() // every module's binary has it
		return printEither(cmd.OutOrStdout(), *asJSON, version{build.Main.Version, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}, func(w io.Writer, v version) error {
			_, err := fmt.Fprintf(w, "firn %s (%s, %s)\n", v.Version, v.Go, v.Platform)
			return err
		})
	}
	return cmd
}
