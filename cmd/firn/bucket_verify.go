package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"firn/tiering/bucket"
	"firn/tiering/restore"
)

// shownOrphans bounds the orphans that the text names.
const shownOrphans = 10

func bucketVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Find gaps, missing or damaged objects, and orphans",
		Long: `Check the catalog and the newest restore point against the objects.

It fails if records are missing or damaged. Orphans are no fault: they are uploads
under way, or wait for the controller to delete them. The cluster may be running.`,
		Example: `  firn bucket verify --config server.properties
  firn bucket verify --set bucket.url=s3://history/firn --deep`,
	}
	deep := cmd.Flags().Bool("deep", false, "download everything, and test every checksum")
	var verdict restore.Verdict
	cmd.PostRunE = func(*cobra.Command, []string) error {
		if n := len(verdict.Faults); n > 0 {
			return fmt.Errorf("the bucket has %s", english.Plural(n, "fault", ""))
		}
		return nil
	}
	return inspecting(cmd, func(ctx context.Context, b bucket.Bucket) (_ restore.Verdict, err error) {
		bar := newProgressBar(cmd.ErrOrStderr(), inBytes)
		defer bar.end()
		verdict, err = restore.Verify(ctx, restore.Verification{Bucket: b, Deep: *deep, Progress: bar.show})
		return verdict, err
	}, printVerdict)
}

func printVerdict(w io.Writer, v restore.Verdict) error {
	table := newTable(w)
	fmt.Fprintf(table, "Cluster:\t%s, generation %d\n", v.Cluster, v.Generation)
	for _, p := range v.Points {
		fmt.Fprintf(table, "Restore point:\t%s, of %s (%s)\n", p.Name, p.Time.Format(time.RFC3339), humanize.Time(p.Time))
		if p.Partial != "" {
			fmt.Fprintf(table, "Partial:\t%s\n", p.Partial)
		}
	}
	if len(v.Points) == 0 {
		fmt.Fprintln(table, "Restore point:\tnone, so the cluster cannot be restored")
	}
	fmt.Fprintf(table, "Segments:\t%d\nOrphans:\t%d, of %s\n", v.Segments, len(v.Orphans), inBytes(v.OrphanBytes))
	for _, key := range v.Orphans[:min(len(v.Orphans), shownOrphans)] {
		fmt.Fprintf(table, "\t%s\n", nameText(key))
	}
	if len(v.Orphans) > shownOrphans {
		fmt.Fprintln(table, "\tand more, which --json lists")
	}
	fmt.Fprintln(table)
	for _, fault := range v.Faults {
		fmt.Fprintln(table, "Fault:", fault)
	}
	if len(v.Faults) == 0 {
		fmt.Fprintln(table, "No fault was found.")
	}
	return table.Flush()
}
