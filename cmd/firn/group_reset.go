package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

type resetFlags struct {
	topics       []string
	partition    int32
	offset, time string
}

func groupResetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset GROUP",
		Short: "Move a group to an offset, the start, the end or a time",
		Long: `Show where a group would go on reading, and with --execute move it there.

Give one of --offset and --time. A time means the first record at or after
it, or the end if there is none. The group must have no members.`,
		Example: `  firn group reset billing --offset start
  firn group reset billing --time 2026-03-01T09:00:00Z --execute
  firn group reset billing --time "90 minutes ago" --topic orders --execute
  firn group reset billing --topic orders --partition 2 --offset 1500 --execute`,
		Args: groupNames(cobra.ExactArgs(1)),
	}
	flags := addClientFlags(cmd)
	var f resetFlags
	cmd.Flags().StringArrayVar(&f.topics, "topic", nil, "reset this `topic`; may be repeated (default: all that the group has offsets for)")
	cmd.Flags().Int32Var(&f.partition, "partition", 0, "reset only this partition of the one --topic (default: all)")
	cmd.Flags().StringVar(&f.offset, "offset", "", "move to start, end or a number")
	cmd.Flags().StringVar(&f.time, "time", "", "move to a time, such as 2026-03-01T09:00:00Z or 90m")
	_ = cmd.RegisterFlagCompletionFunc("topic", flags.names((*client.Client).TopicNames))
	execute := cmd.Flags().Bool("execute", false, "commit the new offsets (default: only show them)")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := f.options(cmd, args[0])
		if err != nil {
			return err
		}
		return flags.connected(cmd, func(c *client.Client) error {
			reset, err := c.PlanReset(cmd.Context(), options)
			if err == nil && *execute {
				err = c.ExecuteReset(cmd.Context(), &reset)
			}
			if err != nil {
				return err
			}
			return printEither(cmd.OutOrStdout(), flags.json, reset, printReset)
		})
	}
	return cmd
}

func (f *resetFlags) options(cmd *cobra.Command, group string) (o client.ResetOptions, err error) {
	o = client.ResetOptions{Group: group, Topics: f.topics, Partition: ifGiven(cmd, "partition", &f.partition)}
	targets := slices.DeleteFunc([]string{"offset", "time"}, func(flag string) bool { return !cmd.Flags().Changed(flag) })
	switch {
	case len(targets) != 1:
		err = usageError(cmd, errors.New("give exactly one of --offset and --time"))
	case o.Partition != nil && len(o.Topics) != 1:
		err = errors.New("--partition needs exactly one --topic")
	case targets[0] == "offset":
		o.Offset, err = parseOffset(f.offset)
	default:
		o.Time, err = parseTime("time", f.time, time.Now())
	}
	return o, err
}

func printReset(w io.Writer, reset client.Reset) error {
	table := newTable(w)
	fmt.Fprintln(table, "TOPIC\tPARTITION\tFROM\tTO\tLAG AFTER")
	for _, m := range reset.Partitions {
		fmt.Fprintf(table, "%s\t%d\t%s\t%d\t%d\n", m.Topic, m.Partition, textOf(m.From), m.To, m.Lag)
	}
	switch {
	case reset.Executed && reset.Creates:
		fmt.Fprintln(table, "\nCreated group", nameText(reset.Group))
	case reset.Executed:
		fmt.Fprintln(table, "\nReset group", nameText(reset.Group))
	case reset.Creates:
		fmt.Fprintf(table, "\nNothing has changed. Group %s does not exist; add --execute to create it.\n", nameText(reset.Group))
	default:
		fmt.Fprintf(table, "\nNothing has changed. Add --execute to reset group %s.\n", nameText(reset.Group))
	}
	return table.Flush()
}
