package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

func clusterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Check a cluster's health, rebalance, flush or recover it, and remove brokers",
		Example: `  firn cluster status --wait
  firn cluster rebalance --dry-run
  firn cluster decommission 4`,
	}
	return withSubcommands(cmd, clusterStatusCommand(), clusterRebalanceCommand(), clusterDecommissionCommand(), clusterFlushCommand(), clusterRecoverCommand())
}

// progressOf prints each line that differs from the last to standard error.
func progressOf(cmd *cobra.Command) func(string) {
	var last string
	return func(line string) {
		if line != last {
			fmt.Fprintln(cmd.ErrOrStderr(), line)
		}
		last = line
	}
}

// printPlan lists the moves only in a preview, as there can be thousands.
func printPlan(w io.Writer, plan client.Plan, conclusion string) error {
	table := newTable(w)
	if !plan.Executed && len(plan.Moves) > 0 {
		fmt.Fprintln(table, "TOPIC\tPARTITION\tFROM\tTO")
		for _, m := range plan.Moves {
			fmt.Fprintf(table, "%s\t%d\t%s\t%s\n", m.Topic, m.Partition, idsText(m.From), idsText(m.To))
		}
		fmt.Fprintln(table)
	}
	change := func(before, after int) string {
		if before == after {
			return fmt.Sprint(before)
		}
		return fmt.Sprint(before, " -> ", after)
	}
	fmt.Fprintln(table, "BROKER\tREPLICAS\tLEADERS")
	for _, b := range plan.Brokers {
		fmt.Fprintf(table, "%d\t%s\t%s\n", b.ID, change(b.Replicas, b.ReplicasAfter), change(b.Leaders, b.LeadersAfter))
	}
	fmt.Fprintf(table, "\n%s\n", conclusion)
	return table.Flush()
}
