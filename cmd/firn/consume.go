package main

import (
	"errors"
	"fmt"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
	"firn/internal/moment"
)

type consumeFlags struct {
	partition                           int32
	offset, since, until, group, format string
	count                               int64
	exit, follow, uncommitted           bool
}

func consumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's records",
		Long: `Print each record's value on a line, from the start of the topic, and wait for more.

-n alone prints the topic's last records, as tail does. With --offset, --since or --group
it stops after that many from there. A time is like "2 hours ago", 90m or 2026-03-01T09:00Z.

With --group it shares the partitions with the group's other members, begins where the
group left off, and commits what it has printed.

With --json, each line is an object that produce --json can read back.`,
		Example: `  firn consume greetings
  firn consume logs -n 10 --follow
  firn consume logs --since "2 hours ago" --until "1 hour ago" > app.log
  firn consume orders --partition 2 --offset 1500:1600 --json
  firn consume orders --exit --format '{{.Time}} {{.Key}}\t{{.Value}}'
  firn consume orders --group billing --exit`,
		Args: withUsage(cobra.ExactArgs(1)),
	}
	flags := addClientFlags(cmd)
	var f consumeFlags
	cmd.Flags().Int32Var(&f.partition, "partition", 0, "read only this partition (default: all)")
	cmd.Flags().StringVar(&f.offset, "offset", "start", "where to begin in each partition: start, end or a number; with :N, stop before N")
	cmd.Flags().StringVar(&f.since, "since", "", "begin at the first record at or after a `TIME`")
	cmd.Flags().StringVar(&f.until, "until", "", "stop before the first record at or after a `TIME`")
	cmd.Flags().Int64VarP(&f.count, "count", "n", 0, "print only this many records: the last ones, unless a beginning is given")
	cmd.Flags().BoolVarP(&f.exit, "exit", "e", false, "stop at the topic's current end")
	cmd.Flags().BoolVarP(&f.follow, "follow", "f", false, "wait for more after the last records")
	cmd.Flags().StringVar(&f.group, "group", "", "read as a member of the consumer group `NAME`")
	cmd.Flags().StringVar(&f.format, "format", "", "print each record by a Go `TEMPLATE`")
	cmd.Flags().BoolVar(&f.uncommitted, "uncommitted", false, "also print the records of aborted and open transactions")
	_ = cmd.RegisterFlagCompletionFunc("group", flags.names((*client.Client).GroupNames))

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := f.options(cmd, args[0])
		if err != nil {
			return err
		}
		format, err := f.recordFormat(cmd, flags.json)
		if err != nil {
			return err
		}
		if options.StopAtEnd && isTerminal(cmd.ErrOrStderr()) && !isTerminal(cmd.OutOrStdout()) {
			bar := newProgressBar(cmd.ErrOrStderr(), humanize.Comma)
			defer bar.end()
			options.Progress = bar.show
		}
		// A reader that has had enough, as head does, is no failure. So take the error and not the signal.
		signal.Ignore(syscall.SIGPIPE)
		return flags.connected(cmd, func(c *client.Client) error {
			err := c.Consume(cmd.Context(), options, recordPrinter(cmd.OutOrStdout(), format))
			// A signal is the normal end of following a topic, but it cuts a bounded read short.
			stopped := cmd.Context().Err() != nil && !options.StopAtEnd && options.Count == 0
			if errors.Is(err, errOutputClosed) || stopped && !errors.Is(err, client.ErrNotCommitted) {
				return nil
			}
			return err
		})
	}
	return cmd
}

func (f *consumeFlags) recordFormat(cmd *cobra.Command, asJSON bool) (recordFormat, error) {
	switch byTemplate := cmd.Flags().Changed("format"); {
	case byTemplate && asJSON:
		return nil, errors.New("give --json or --format, not both")
	case byTemplate:
		return templateFormat(f.format)
	case asJSON:
		return jsonFormat, nil
	}
	return rawFormat, nil
}

func (f *consumeFlags) options(cmd *cobra.Command, topic string) (o client.ConsumeOptions, err error) {
	given, now := cmd.Flags().Changed, time.Now()
	o = client.ConsumeOptions{Topic: topic, Group: f.group, Partition: ifGiven(cmd, "partition", &f.partition), Count: f.count, Uncommitted: f.uncommitted}
	first, stop, ranged := strings.Cut(f.offset, ":")
	if o.Offset, err = parseOffset(first); err == nil && ranged {
		o.Before = new(int64)
		*o.Before, err = parseOffset(stop)
	}
	if err == nil && given("since") {
		o.Since, err = parseTime("since", f.since, now)
	}
	if err == nil && given("until") {
		o.Until, err = parseTime("until", f.until, now)
	}
	if given("count") && !given("offset") && !given("since") && !given("group") {
		o.Last, o.Count = f.count, 0
	}
	o.StopAtEnd = f.exit || ranged || o.Until != nil || o.Last > 0 && !f.follow
	switch {
	case err != nil:
	case given("count") && f.count < 1:
		err = errors.New("--count must be at least 1")
	case f.follow && (o.StopAtEnd || o.Count > 0):
		err = errors.New("--follow never stops, so leave out either it or what says where to stop")
	case given("since") && given("offset"):
		err = errors.New("give --offset or --since, not both")
	case ranged && (*o.Before == client.FromStart || *o.Before >= 0 && *o.Before < o.Offset):
		err = fmt.Errorf("--offset %s ends before it begins", f.offset)
	case o.Since != nil && o.Until != nil && o.Until.Before(*o.Since):
		err = errors.New("--until is earlier than --since")
	case o.Until != nil && o.Until.After(now):
		err = errors.New("--until is in the future; for all that there is now, give --exit")
	case given("group") && f.group == "":
		err = errEmptyGroupName
	case f.group != "" && o.Partition != nil:
		err = errors.New("give --group or --partition, not both: a group assigns the partitions")
	case f.group != "" && (o.Offset >= 0 || o.Since != nil):
		err = errors.New("with --group, --offset must be start or end; move a group to a number or a time with `firn group reset`")
	}
	return o, err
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

func parseTime(flag, text string, now time.Time) (*time.Time, error) {
	at, err := moment.Parse(text, now)
	if err != nil {
		return nil, fmt.Errorf("--%s %w", flag, err)
	}
	return &at, nil
}
