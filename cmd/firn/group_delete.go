package main

import (
	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

func groupDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete GROUP...",
		Short: "Delete groups that have no members, with their offsets",
		Example: `  firn group delete billing
  firn group delete scratch-1 scratch-2`,
		Args: groupNames(cobra.MinimumNArgs(1)),
	}
	return deleting(cmd, "group", (*client.Client).DeleteGroup)
}
