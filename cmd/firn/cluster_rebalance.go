package main

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

func clusterRebalanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebalance",
		Short: "Even out replicas and leaders over the brokers",
		Long: `Even out the brokers' replicas and then their leaders, and wait until that is done.

No partition ends up on fewer racks than it has now. A new replica copies only
what is not in the bucket. After an interruption, run the command again.`,
		Example: `  firn cluster rebalance --dry-run
  firn cluster rebalance`,
		Args: withUsage(cobra.NoArgs),
	}
	flags := addClientFlags(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "show the moves and change nothing")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.connected(cmd, func(c *client.Client) error {
			plan, err := c.Rebalance(cmd.Context(), *dryRun, progressOf(cmd))
			if err != nil {
				return err
			}
			return printEither(cmd.OutOrStdout(), flags.json, plan, printRebalance)
		})
	}
	return cmd
}

func printRebalance(w io.Writer, plan client.Plan) error {
	moves, elections := english.Plural(len(plan.Moves), "partition", ""), english.Plural(plan.Elections, "leader", "")
	switch {
	case len(plan.Moves)+plan.Elections == 0:
		return printPlan(w, plan, "The cluster is balanced already.")
	case plan.Executed:
		return printPlan(w, plan, fmt.Sprintf("Moved %s and changed %s.", moves, elections))
	}
	return printPlan(w, plan, fmt.Sprintf("Nothing has changed. Leave out --dry-run to move %s and change %s.", moves, elections))
}
