package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"firn/broker"
	"firn/internal/config"
	"firn/tiering/restore"
)

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Bring a cluster back from its bucket, into an empty data folder",
		Long: `Bring a cluster back from its bucket, into an empty data folder.

Run it on one voter, with the settings that the node will serve with, and then start
all nodes. On the others it does nothing. It fences the old cluster, which stops.`,
		Example: `  firn restore --config server.properties --dry-run
  firn restore --set bucket.url=s3://history/firn --set log.dirs=/nvme/firn`,
		Args: withUsage(cobra.NoArgs),
	}
	var o restore.Options
	cmd.Flags().Int32SliceVar(&o.Brokers, "onto", nil, "spread the replicas over the brokers with these `IDS` (default: the voters)")
	cmd.Flags().StringVar(&o.Point, "point", "", "restore the point with this `NAME`, which firn bucket points lists")
	cmd.Flags().BoolVar(&o.Partial, "partial", false, "restore the newest point even if it lacks records or tears transactions")
	cmd.Flags().BoolVar(&o.AcceptLoss, "accept-loss", false, "go on without the records of missing or damaged objects")
	cmd.MarkFlagsMutuallyExclusive("point", "partial")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if o.Point == "" && cmd.Flags().Changed("point") {
			return errors.New("--point must not be empty")
		}
		return nil
	}
	return offline(cmd, &o, restore.Restore)
}

// offline completes a command that prepares the data folder of a node that is stopped.
func offline(cmd *cobra.Command, o *restore.Options, work func(context.Context, restore.Options) (restore.Plan, error)) *cobra.Command {
	cmd.Flags().BoolVar(&o.DryRun, "dry-run", false, "print the plan, and change nothing")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return withSettings(cmd, func(cfg *config.Broker) error {
		o.Config, o.Report = cfg, progressOf(cmd)
		plan, err := broker.Offline(cmd.Context(), *o, work)
		if plan.Brokers == nil && plan.Joins == nil {
			return err
		}
		return errors.Join(printEither(cmd.OutOrStdout(), *asJSON, plan, printRestore), err)
	})
}

func printRestore(w io.Writer, p restore.Plan) error {
	if p.Joins != nil {
		_, err := fmt.Fprintf(w, "Cluster %s comes back on node %d. Start that node and this one, which joins it.\n", p.Cluster, *p.Joins)
		return err
	}
	table := newTable(w)
	fmt.Fprintf(table, "Cluster:\t%s, generation %d\n", p.Cluster, p.Generation)
	if p.Point != "" {
		fmt.Fprintf(table, "Restore point:\t%s, of %s (%s)\n", p.Point, p.Time.Format(time.RFC3339), humanize.Time(p.Time))
	}
	if p.Partial != "" {
		fmt.Fprintf(table, "Partial:\t%s\n", p.Partial)
	}
	fmt.Fprintf(table, "Brokers:\t%s\nUsers:\t%d\nACLs:\t%d\n", idsText(p.Brokers), p.Users, p.ACLs)
	if p.TailBytes > 0 {
		fmt.Fprintf(table, "To download:\t%s of unsealed records, as the brokers start\n", inBytes(p.TailBytes))
	}
	fmt.Fprintln(table, "\nTOPIC\tPARTITIONS\tREPLICAS\tOFFSETS\tSTAYS IN BUCKET")
	for _, t := range p.Topics {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%s\n", t.Name, t.Partitions, t.Replicas, t.Offsets, inBytes(t.SealedBytes))
	}
	fmt.Fprintln(table)
	for _, note := range p.Notes {
		fmt.Fprintln(table, note)
	}
	for _, loss := range p.Losses {
		fmt.Fprintln(table, "Loss:", loss)
	}
	if p.Done {
		fmt.Fprintln(table, "The data folder is ready. Start this node, and the others.")
	} else {
		fmt.Fprintln(table, "The data folder has not been changed.")
	}
	return table.Flush()
}
