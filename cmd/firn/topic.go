package main

import "github.com/spf13/cobra"

func topicCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "topic",
		Short: "Create, list, describe, alter and delete topics",
		Example: `  firn topic create orders --partitions 6
  firn topic list
  firn topic describe orders
  firn topic delete orders`,
	}
	return withSubcommands(cmd, topicCreateCommand(), topicListCommand(), topicDescribeCommand(), topicAlterCommand(), topicDeleteCommand())
}
