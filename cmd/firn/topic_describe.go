package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

func topicDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe TOPIC",
		Short: "Show which of a topic's offsets are local and which are in the bucket",
		Long: `Show each partition of a topic, and the settings that are not at their default.

START is the first offset and END is the next to be written. IN BUCKET and LOCAL
include both of their ends, and overlap while an uploaded segment is still on disk.`,
		Example: `  firn topic describe orders
  firn topic describe orders --json | jq '.partitions[].bucket'`,
		Args: withUsage(cobra.ExactArgs(1)),
	}
	flags := addClientFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.connected(cmd, func(c *client.Client) error {
			topic, err := c.DescribeTopic(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			err = printEither(cmd.OutOrStdout(), flags.json, topic, printTopic)
			for _, p := range topic.Partitions {
				if p.Error != "" {
					err = errors.Join(err, fmt.Errorf("partition %d: %s", p.Partition, p.Error))
				}
			}
			return err
		})
	}
	return cmd
}

func printTopic(w io.Writer, topic client.TopicDescription) error {
	table := newTable(w)
	fmt.Fprintf(table, "Topic %s (id %s)\n\n", topic.Name, topic.ID)
	fmt.Fprintln(table, "PARTITION\tLEADER\tEPOCH\tREPLICAS\tSTART\tEND\tIN BUCKET\tLOCAL\tLOCAL SIZE")
	for _, p := range topic.Partitions {
		fmt.Fprintf(table, "%d\t%d\t%d\t%s\t", p.Partition, p.Leader, p.Epoch, idsText(p.Replicas))
		if p.Error != "" {
			fmt.Fprintln(table, "?\t?\t?\t?\t?")
			continue
		}
		fmt.Fprintf(table, "%d\t%d\t%s\t%s\t%s\n", p.Start, p.End, spanText(p.Bucket), spanText(p.Local), inBytes(p.LocalBytes))
	}
	if len(topic.Settings) > 0 {
		fmt.Fprintln(table, "\nSETTING\tVALUE\tSET ON")
	}
	for _, s := range topic.Settings {
		fmt.Fprintf(table, "%s\t%s\t%s\n", s.Name, s.Value, s.Source)
	}
	return table.Flush()
}

func spanText(s *client.Span) string {
	if s == nil {
		return "-"
	}
	return fmt.Sprintf("%d-%d", s.First, s.Last)
}
