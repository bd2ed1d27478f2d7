package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

func groupListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the consumer groups",
		Example: `  firn group list
  firn group list --brokers broker-1:9092 --json`,
		Args: withUsage(cobra.NoArgs),
	}
	return listing(cmd, (*client.Client).ListGroups, "NAME\tPROTOCOL\tSTATE", func(g client.GroupSummary) string {
		return fmt.Sprintf("%s\t%s\t%s", nameText(g.Name), nameText(g.Protocol), g.State)
	})
}
