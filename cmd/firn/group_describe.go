package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

func groupDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe GROUP",
		Short: "Show a group's members and its lag in each partition",
		Long: `Show a group's members and its lag in each partition.

COMMITTED is the next offset that the group will read and END is the next to be
written. LAG is their difference, so it counts offsets and not records.`,
		Example: `  firn group describe billing
  firn group describe billing --json | jq .lag`,
		Args: groupNames(cobra.ExactArgs(1)),
	}
	flags := addClientFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.connected(cmd, func(c *client.Client) error {
			group, err := c.DescribeGroup(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			err = printEither(cmd.OutOrStdout(), flags.json, group, printGroup)
			for _, p := range group.Partitions {
				if p.Error != "" {
					err = errors.Join(err, fmt.Errorf("topic %q, partition %d: %s", p.Topic, p.Partition, p.Error))
				}
			}
			return err
		})
	}
	return cmd
}

func printGroup(w io.Writer, group client.GroupDescription) error {
	table := newTable(w)
	fmt.Fprintf(table, "Group %s (protocol: %s, state: %s, assignor: %s, lag: %d)\n",
		nameText(group.Name), nameText(group.Protocol), group.State, cmp.Or(nameText(group.Assignor), "-"), group.Lag)
	if len(group.Partitions) > 0 {
		fmt.Fprintln(table, "\nTOPIC\tPARTITION\tCOMMITTED\tEND\tLAG\tMEMBER")
	}
	for _, p := range group.Partitions {
		end, lag := strconv.FormatInt(p.End, 10), textOf(p.Lag)
		if p.Error != "" {
			end, lag = "?", "?"
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\n", p.Topic, p.Partition, textOf(p.Committed), end, lag, cmp.Or(nameText(p.Member), "-"))
	}
	if len(group.Members) > 0 {
		fmt.Fprintln(table, "\nMEMBER\tINSTANCE\tCLIENT\tHOST")
	}
	for _, m := range group.Members {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", nameText(m.ID), nameText(textOf(m.Instance)), nameText(m.Client), m.Host)
	}
	return table.Flush()
}
