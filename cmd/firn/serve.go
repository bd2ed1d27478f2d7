package main

import (
	"log/slog"
	"os"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"

	"firn/broker"
	"firn/internal/config"
)

// heapShare is how much of a memory cap the collector keeps to. Sockets and the page cache need the rest.
const heapShare = 0.6

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a broker until SIGTERM or Ctrl-C",
		Long: `Run a broker until SIGTERM or Ctrl-C.

Each setting is also an environment variable: log.dirs is FIRN_LOG_DIRS.
--set beats the environment, which beats the file.`,
		Example: `  firn serve
  firn serve --config server.properties --set bucket.url=s3://history/firn`,
		Args: withUsage(cobra.NoArgs),
	}
	asJSON := cmd.Flags().Bool("json", false, "write the log as JSON Lines")
	return withSettings(cmd, func(cfg *config.Broker) error {
		options := &slog.HandlerOptions{Level: cfg.LogLevel}
		logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
		if *asJSON {
			logger = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
		}
		_, _ = memlimit.Set(memlimit.WithRatio(heapShare)) // without a cgroup there is no cap to keep to
		return broker.Run(cmd.Context(), cfg, logger)
	})
}

// withSettings completes a command that takes a broker's settings.
func withSettings(cmd *cobra.Command, run func(*config.Broker) error) *cobra.Command {
	sources := config.Sources{Env: os.Environ()}
	cmd.Flags().StringVar(&sources.File, "config", "", "read settings from a Kafka server.properties `FILE`")
	cmd.Flags().StringArrayVar(&sources.Set, "set", nil, "give one setting as `key=value`; may be repeated")
	cmd.RunE = func(*cobra.Command, []string) error {
		cfg, err := config.Load(sources)
		if err != nil {
			return err
		}
		begin(cmd)
		return run(cfg)
	}
	return cmd
}
