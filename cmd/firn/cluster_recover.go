package main

import (
	"github.com/spf13/cobra"

	"firn/tiering/restore"
)

func clusterRecoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Re-form a cluster that has lost most of its voters, from a stopped survivor",
		Long: `Re-form a cluster that has lost most of its voters, from a stopped survivor.

Run it on the survivor, with the settings that it serves with, and start it. It keeps
its records and serves alone until new nodes join with empty folders. The lost nodes
are fenced, and can come back only empty.`,
		Example: `  firn cluster recover --config server.properties --dry-run
  firn cluster recover --config server.properties --survivors 4,5`,
		Args: withUsage(cobra.NoArgs),
	}
	var o restore.Options
	cmd.Flags().Int32SliceVar(&o.Brokers, "survivors", nil, "keep the records of the brokers with these `IDS` too; run the command on each afterwards")
	cmd.Flags().BoolVar(&o.AcceptLoss, "accept-loss", false, "resume from the bucket the partitions that have no surviving replica in sync")
	return offline(cmd, &o, restore.Recover)
}
