package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

func topicCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a topic",
		Example: `  firn topic create orders
  firn topic create clicks --partitions 12 --config segment.bytes=64MiB --config retention.ms=604800000`,
		Args: withUsage(cobra.ExactArgs(1)),
	}
	flags := addClientFlags(cmd)
	partitions := cmd.Flags().Int32("partitions", -1, "number of partitions; -1 leaves it to the broker")
	replicas := cmd.Flags().Int16("replication-factor", -1, "copies of each partition; -1 leaves it to the broker")
	pairs := cmd.Flags().StringArray("config", nil, "a topic setting as `key=value`; may be repeated")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := topicSettings(*pairs)
		if err != nil {
			return err
		}
		return flags.connected(cmd, func(c *client.Client) error {
			topic, err := c.CreateTopic(cmd.Context(), args[0], *partitions, *replicas, settings)
			if err != nil {
				return err
			}
			if flags.json {
				return jsonLines(cmd.OutOrStdout()).Encode(topic)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Created topic %s (partitions: %d, replicas: %d)\n", topic.Name, topic.Partitions, topic.Replicas)
			return err
		})
	}
	return cmd
}
