package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

func topicDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete NAME...",
		Short: "Delete topics, with their records on disk and in the bucket",
		Example: `  firn topic delete orders
  firn topic delete scratch-1 scratch-2`,
		Args: withUsage(cobra.MinimumNArgs(1)),
	}
	flags := addClientFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return flags.connected(cmd, func(c *client.Client) error {
			deleted := []string{}
			var failures error
			for _, name := range names {
				if err := c.DeleteTopic(cmd.Context(), name); err != nil {
					failures = errors.Join(failures, err)
					continue
				}
				deleted = append(deleted, name)
				if !flags.json {
					fmt.Fprintln(cmd.OutOrStdout(), "Deleted topic", name)
				}
			}
			if flags.json {
				return errors.Join(failures, jsonLines(cmd.OutOrStdout()).Encode(map[string]any{"deleted": deleted}))
			}
			return failures
		})
	}
	return cmd
}
