package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

func clusterFlushCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "flush",
		Short:   "Bring everything that is committed to the bucket now",
		Example: `  firn cluster flush --timeout 10m`,
		Args:    withUsage(cobra.NoArgs),
	}
	flags := addClientFlags(cmd)
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "how long the uploads may take")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *timeout <= 0 {
			return errors.New("--timeout must be positive")
		}
		return flags.connected(cmd, func(c *client.Client) error {
			began := time.Now().UTC()
			ctx, cancel := context.WithTimeoutCause(cmd.Context(), *timeout, fmt.Errorf("gave up after %s", *timeout))
			defer cancel()
			if err := c.Flush(ctx); err != nil {
				return err
			}
			if flags.json {
				return jsonLines(cmd.OutOrStdout()).Encode(map[string]any{"flushed": began})
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "The bucket has everything that was committed before %s\n", began.Format(time.RFC3339))
			return err
		})
	}
	return cmd
}
