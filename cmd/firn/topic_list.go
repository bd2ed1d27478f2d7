package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

func topicListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the topics",
		Example: `  firn topic list
  firn topic list --brokers broker-1:9092 --json`,
		Args: withUsage(cobra.NoArgs),
	}
	return listing(cmd, (*client.Client).ListTopics, "NAME\tPARTITIONS\tREPLICAS", func(t client.TopicSummary) string {
		return fmt.Sprintf("%s\t%d\t%d", t.Name, t.Partitions, t.Replicas)
	})
}
