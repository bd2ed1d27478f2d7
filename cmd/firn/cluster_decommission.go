package main

import (
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

func clusterDecommissionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "decommission ID",
		Short: "Move every replica off a broker and remove it from the cluster",
		Long: `Move every replica off a broker, running or dead, and remove it from the cluster.

It loses its vote, and its process exits by itself. After an interruption, run
the command again.`,
		Example: `  firn cluster decommission 4 --dry-run
  firn cluster decommission 4`,
		Args: withUsage(cobra.ExactArgs(1)),
	}
	flags := addClientFlags(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "show the moves and change nothing")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, err := strconv.ParseUint(args[0], 10, 31)
		if err != nil {
			return fmt.Errorf("%q is not a broker id; see `firn cluster status`", args[0])
		}
		return flags.connected(cmd, func(c *client.Client) error {
			d, err := c.Decommission(cmd.Context(), int32(id), *dryRun, progressOf(cmd))
			if err != nil {
				return err
			}
			return printEither(cmd.OutOrStdout(), flags.json, d, printDecommission)
		})
	}
	return cmd
}

func printDecommission(w io.Writer, d client.Decommission) error {
	// With fewer than three voters, the loss of any stops the cluster.
	const enoughVoters = 3
	var conclusion string
	switch {
	case !d.Registered && len(d.Moves) == 0:
		return printPlan(w, d.Plan, fmt.Sprintf("Broker %d is not in the cluster, so there is nothing to do.", d.Broker))
	case d.Executed:
		conclusion = fmt.Sprintf("Decommissioned broker %d.", d.Broker)
	default:
		conclusion = fmt.Sprintf("Nothing has changed. Leave out --dry-run to decommission broker %d.", d.Broker)
	}
	if len(d.Voters) < enoughVoters {
		conclusion += fmt.Sprintf("\nThe cluster cannot lose any of its remaining voters (%s); add more in controller.quorum.voters.", idsText(d.Voters))
	}
	return printPlan(w, d.Plan, conclusion)
}
