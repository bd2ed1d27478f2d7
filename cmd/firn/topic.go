package main

import "github.com/spf13/cobra"

func topicCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "topic",
		Short: "Create, list, describe and delete topics",
		Example: `  firn topic create orders --partitions 6
  firn topic list
  firn topic describe orders
  firn topic delete orders`,
		// Without these two, a mistyped subcommand would print the help and succeed.
		Args: withUsage(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(topicCreateCommand(), topicListCommand(), topicDescribeCommand(), topicDeleteCommand())
	return cmd
}
