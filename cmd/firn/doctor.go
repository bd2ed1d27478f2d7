package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"firn/broker/doctor"
	"firn/internal/config"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try a broker's settings, disk and bucket before it goes live",
		Long: `Try a broker's settings, its listeners, the free space and sync time of its disk, and
each thing that it asks of the bucket. This writes and deletes 64 MiB under doctor/ there.

It takes settings as serve does, and fails if a check does. Warnings are no failure.`,
		Example: `  firn doctor --config server.properties
  firn doctor --set bucket.url=s3://history/firn --json`,
		Args: withUsage(cobra.NoArgs),
	}
	asJSON := cmd.Flags().Bool("json", false, "print a line of JSON for each check")
	return withSettings(cmd, func(cfg *config.Broker) (err error) {
		var failed int
		doctor.Run(cmd.Context(), cfg, func(c doctor.Check) {
			if c.Outcome == doctor.Failed {
				failed++
			}
			if *asJSON {
				err = jsonLines(cmd.OutOrStdout()).Encode(c)
			} else {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%-8s %-20s %s\n", c.Outcome, c.Name, c.Detail)
			}
		})
		if failed > 0 {
			err = errors.Join(err, fmt.Errorf("checks that failed: %d", failed))
		}
		return err
	})
}
