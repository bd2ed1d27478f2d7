package main

import (
	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

func topicDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete TOPIC...",
		Short: "Delete topics, with their records on disk and in the bucket",
		Example: `  firn topic delete orders
  firn topic delete scratch-1 scratch-2`,
		Args: withUsage(cobra.MinimumNArgs(1)),
	}
	return deleting(cmd, "topic", (*client.Client).DeleteTopic)
}
