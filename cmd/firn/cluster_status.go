package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

func clusterStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the brokers and what is wrong, and fail unless the cluster is healthy",
		Long: `Show the controller, the brokers and the partitions that need attention.

A cluster is healthy when it has a controller, every broker is up, and no partition
is offline, under-replicated or moving. Otherwise the exit code is 1.`,
		Example: `  firn cluster status
  firn cluster status --wait --expect 3 --timeout 2m`,
		Args: withUsage(cobra.NoArgs),
	}
	flags := addClientFlags(cmd)
	wait := cmd.Flags().Bool("wait", false, "keep trying until the cluster is healthy, also while no broker answers")
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "how long to --wait")
	expected := cmd.Flags().Int("expect", 0, "count fewer than `N` brokers as unhealthy; the cluster knows only of those that have joined")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var status *client.ClusterStatus
		switch {
		case *timeout <= 0:
			return errors.New("--timeout must be positive")
		case *wait:
			var target client.Target
			if target, err = flags.target(cmd); err != nil {
				return err
			}
			ctx, cancel := context.WithTimeoutCause(cmd.Context(), *timeout, fmt.Errorf("gave up after %s", *timeout))
			defer cancel()
			status, err = client.AwaitHealth(ctx, target, *expected, progressOf(cmd))
		case cmd.Flags().Changed("timeout"):
			return errors.New("--timeout needs --wait")
		default:
			err = flags.connected(cmd, func(c *client.Client) (err error) {
				status, err = c.ClusterStatus(cmd.Context(), *expected)
				return err
			})
		}
		if status == nil {
			return err
		}
		return errors.Join(printEither(cmd.OutOrStdout(), flags.json, *status, printStatus), cmp.Or(err, status.Err()))
	}
	return cmd
}

func printStatus(w io.Writer, s client.ClusterStatus) error {
	table := newTable(w)
	health := "not healthy"
	if s.Healthy {
		health = "healthy"
	}
	fmt.Fprintf(table, "Cluster %s is %s (controller: %s, partitions: %d)\n\n", s.ID, health, textOf(s.Controller), s.Partitions)
	fmt.Fprintln(table, "BROKER\tADDRESS\tSTATE\tVOTER\tRACK\tREPLICAS\tLEADERS\tLOCAL SIZE")
	for _, b := range s.Brokers {
		voter, size := "?", "?"
		if b.Voter != nil {
			voter = map[bool]string{true: "yes", false: "no"}[*b.Voter]
		}
		if b.LocalBytes != nil {
			size = inBytes(*b.LocalBytes)
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%d\t%d\t%s\n", b.ID, b.Address, b.State, voter, cmp.Or(b.Rack, "-"), b.Replicas, b.Leaders, size)
	}
	if len(s.Unsettled) > 0 {
		fmt.Fprintln(table, "\nTOPIC\tPARTITION\tSTATE\tLEADER\tREPLICAS\tIN SYNC\tADDING\tREMOVING")
	}
	for _, p := range s.Unsettled {
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\t%s\t%s\n", p.Topic, p.Partition, p.State, textOf(p.Leader),
			idsText(p.Replicas), idsText(p.InSync), idsText(p.Adding), idsText(p.Removing))
	}
	return table.Flush()
}
