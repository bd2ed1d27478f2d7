package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
)

func groupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "group",
		Short: "List, describe, reset and delete consumer groups",
		Example: `  firn group list
  firn group describe billing
  firn group reset billing --offset start --execute
  firn group delete billing`,
	}
	return withSubcommands(cmd, groupListCommand(), groupDescribeCommand(), groupResetCommand(), groupDeleteCommand())
}

var errEmptyGroupName = errors.New("a group's name must not be empty")

// groupNames also refuses an empty name, which is what an unset shell variable gives.
func groupNames(count cobra.PositionalArgs) cobra.PositionalArgs {
	return withUsage(cobra.MatchAll(count, func(_ *cobra.Command, names []string) error {
		if slices.Contains(names, "") {
			return errEmptyGroupName
		}
		return nil
	}))
}
