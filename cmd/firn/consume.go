package main

import (
	"errors"
	"fmt"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

func consumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's records",
		Long: `Print each record's value on a line, from the start of the topic, and wait for more.

With --group it shares the partitions with the group's other members, begins where the
group left off, and commits what it has printed.

With --json, each line is an object with the partition, offset, timestamp, key, value
and headers. Bytes that are not UTF-8 appear as {"base64": "..."}.`,
		Example: `  firn consume greetings
  firn consume logs --exit > app.log
  firn consume orders --group billing --exit
  firn consume orders --offset end --json
  firn consume orders --partition 2 --offset 1500 -n 10`,
		Args: withUsage(cobra.ExactArgs(1)),
	}
	flags := addClientFlags(cmd)
	partition := cmd.Flags().Int32("partition", 0, "read only this partition (default: all)")
	offset := cmd.Flags().String("offset", "start", "where to begin in each partition: start, end or a number")
	count := cmd.Flags().Int64P("count", "n", 0, "stop after this many records")
	exit := cmd.Flags().BoolP("exit", "e", false, "stop at the topic's current end")
	group := cmd.Flags().String("group", "", "read as a member of the consumer group `NAME`")
	uncommitted := cmd.Flags().Bool("uncommitted", false, "also print the records of aborted and open transactions")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		first, err := parseOffset(*offset)
		if err != nil {
			return err
		}
		options := client.ConsumeOptions{
			Topic: args[0], Group: *group, Partition: ifGiven(cmd, "partition", partition),
			Offset: first, Count: *count, StopAtEnd: *exit, Uncommitted: *uncommitted,
		}
		switch {
		case cmd.Flags().Changed("count") && *count < 1:
			return errors.New("--count must be at least 1")
		case cmd.Flags().Changed("group") && *group == "":
			return errEmptyGroupName
		case *group != "" && options.Partition != nil:
			return errors.New("give --group or --partition, not both: a group assigns the partitions")
		case *group != "" && first >= 0:
			return errors.New("with --group, --offset must be start or end; move a group to a number with `firn group reset`")
		}
		// A reader that has had enough, as head does, is no failure. So take the error and not the signal.
		signal.Ignore(syscall.SIGPIPE)
		return flags.connected(cmd, func(c *client.Client) error {
			err := c.Consume(cmd.Context(), options, recordPrinter(cmd.OutOrStdout(), flags.json))
			// A signal is the normal end of following a topic, but it cuts a bounded read short.
			stopped := cmd.Context().Err() != nil && !*exit && *count == 0
			if errors.Is(err, errOutputClosed) || stopped && !errors.Is(err, client.ErrNotCommitted) {
				return nil
			}
			return err
		})
	}
	return cmd
}

func parseOffset(text string) (int64, error) {
	switch text {
	case "start":
		return client.FromStart, nil
	case "end":
		return client.FromEnd, nil
	}
	offset, err := strconv.ParseInt(text, 10, 64)
	if err != nil || offset < 0 {
		return 0, fmt.Errorf("--offset %q must be start, end or a number from 0 up", text)
	}
	return offset, nil
}
