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
	flags := addClientFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.connected(cmd, func(c *client.Client) error {
			topics, err := c.ListTopics(cmd.Context())
			if err != nil {
				return err
			}
			if flags.json {
				return jsonLines(cmd.OutOrStdout()).Encode(topics)
			}
			table := newTable(cmd.OutOrStdout())
			fmt.Fprintln(table, "NAME\tPARTITIONS\tREPLICAS")
			for _, t := range topics {
				fmt.Fprintf(table, "%s\t%d\t%d\n", t.Name, t.Partitions, t.Replicas)
			}
			return table.Flush()
		})
	}
	return cmd
}
