package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"firn/broker"
	"firn/internal/config"
	"firn/tiering/bucket"
	"firn/tiering/point"
	"firn/tiering/restore"
)

func bucketCommand() *cobra.Command {
	return withSubcommands(&cobra.Command{
		Use:   "bucket",
		Short: "Check and measure a bucket, with read access and no broker",
		Example: `  firn bucket verify --config server.properties
  firn bucket usage --set bucket.url=s3://history/firn`,
	}, bucketVerifyCommand(), inspecting(&cobra.Command{
		Use:     "usage",
		Short:   "Show the bytes and objects of each topic",
		Example: `  firn bucket usage --config server.properties`,
	}, restore.Measure, printUsage), inspecting(&cobra.Command{
		Use:     "points",
		Short:   "List the restore points, newest first",
		Example: `  firn bucket points --config server.properties`,
	}, restore.Points, printPoints))
}

// inspecting completes a command that prints what it reads from the bucket of some settings.
func inspecting[T any](cmd *cobra.Command, read func(context.Context, bucket.Bucket) (T, error), asText func(io.Writer, T) error) *cobra.Command {
	cmd.Args = withUsage(cobra.NoArgs)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return withSettings(cmd, func(cfg *config.Broker) error {
		b, err := broker.OpenBucket(cmd.Context(), cfg.Bucket)
		if err != nil {
			return err
		}
		defer bucket.Close(b)
		found, err := read(cmd.Context(), b)
		if errors.Is(err, point.ErrNoCluster) {
			return fmt.Errorf("%s %w; check bucket.url", cfg.Bucket.URL, err)
		} else if err != nil {
			return err
		}
		return printEither(cmd.OutOrStdout(), *asJSON, found, asText)
	})
}

func printUsage(w io.Writer, u restore.Usage) error {
	table := newTable(w)
	row := func(name string, a restore.Amount) {
		fmt.Fprintf(table, "%s\t%d\t%s\n", name, a.Objects, inBytes(a.Bytes))
	}
	fmt.Fprintln(table, "TOPIC\tOBJECTS\tSIZE")
	for _, name := range slices.Sorted(maps.Keys(u.Topics)) {
		row(nameText(name), u.Topics[name])
	}
	row("(tails)", u.Tails)
	row("(metadata)", u.Metadata)
	if u.Foreign.Objects > 0 {
		row("(not Firn's)", u.Foreign)
	}
	row("(total)", u.Total)
	return table.Flush()
}

func printPoints(w io.Writer, points []restore.PointInfo) error {
	table := newTable(w)
	fmt.Fprintln(table, "POINT\tTIME\tSTATE")
	for _, p := range points {
		switch at := p.Time.Format(time.RFC3339); {
		case p.Damage != "":
			fmt.Fprintf(table, "%s\t?\t%s\n", p.Name, p.Damage)
		case p.Partial != "":
			fmt.Fprintf(table, "%s\t%s\tpartial: %s\n", p.Name, at, p.Partial)
		default:
			fmt.Fprintf(table, "%s\t%s\tcomplete\n", p.Name, at)
		}
	}
	return table.Flush()
}
