package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/cmd/firn/internal/client"
)

const aclHeader = "PRINCIPAL\tPERMISSION\tOPERATION\tRESOURCE\tNAME\tPATTERN\tHOST"

func aclRow(a client.ACL) string {
	return fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s\t%s", nameText(a.Principal), a.Permission, a.Operation, a.Resource, nameText(a.Name), a.Pattern, nameText(a.Host))
}

func aclCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "acl",
		Short: "Add, list and remove the rules that say who may do what",
		Example: `  firn acl add billing --consumer --topic orders --group billing
  firn acl list
  firn acl remove billing --all`,
	}
	return withSubcommands(cmd, aclAddCommand(), aclListCommand(), aclRemoveCommand())
}

func aclAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add USER...",
		Short: "Allow or deny operations to users",
		Example: `  firn acl add shop --producer --topic orders
  firn acl add billing --consumer --topic orders --group billing
  firn acl add analytics --operation all --topic analytics. --group analytics. --prefix
  firn acl add '*' --deny --operation delete --topic orders`,
		Args: withUsage(cobra.MinimumNArgs(1)),
	}
	return changingACLs(cmd, "added", addRuleFlags(cmd).rules, (*client.Client).AddACLs)
}

func aclRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove USER...",
		Short: "Remove the rules that the same flags would add",
		Example: `  firn acl remove shop --producer --topic orders
  firn acl remove billing --all`,
		Args: withUsage(cobra.MinimumNArgs(1)),
	}
	flags := addRuleFlags(cmd)
	all := cmd.Flags().Bool("all", false, "remove every rule that names the users, denials too")
	for _, flag := range []string{"topic", "group", "transactional-id", "cluster", "prefix", "operation", "producer", "consumer", "deny", "host"} {
		cmd.MarkFlagsMutuallyExclusive("all", flag)
	}
	return changingACLs(cmd, "removed", func(principal string) ([]client.ACL, error) {
		if *all {
			return []client.ACL{client.EveryACL(principal)}, nil
		}
		return flags.rules(principal)
	}, (*client.Client).RemoveACLs)
}

// changingACLs completes a command that changes the rules of each of its arguments, and prints those that it changed.
func changingACLs(cmd *cobra.Command, done string, rulesOf func(principal string) ([]client.ACL, error),
	change func(*client.Client, context.Context, []client.ACL) ([]client.ACL, error),
) *cobra.Command {
	flags := addClientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, users []string) error {
		var asked []client.ACL
		for _, user := range users {
			principal, err := principalOf(user)
			if err != nil {
				return err
			}
			rules, err := rulesOf(principal)
			if err != nil {
				return usageError(cmd, err)
			}
			asked = append(asked, rules...)
		}
		return flags.connected(cmd, func(c *client.Client) error {
			changed, err := change(c, cmd.Context(), asked)
			if len(changed) == 0 {
				return err
			}
			if flags.json {
				return errors.Join(err, jsonLines(cmd.OutOrStdout()).Encode(map[string]any{done: changed}))
			}
			table := newTable(cmd.OutOrStdout())
			fmt.Fprintf(table, "ACLs %s: %d\n\n%s\n", done, len(changed), aclHeader)
			for _, a := range changed {
				fmt.Fprintln(table, aclRow(a))
			}
			return errors.Join(err, table.Flush())
		})
	}
	return cmd
}

func aclListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [USER]",
		Short: "List the rules",
		Example: `  firn acl list
  firn acl list billing
  firn acl list --topic orders`,
		Args: withUsage(cobra.MaximumNArgs(1)),
	}
	topic := cmd.Flags().String("topic", "", "only the rules that cover this topic, by name, prefix or *")
	group := cmd.Flags().String("group", "", "only the rules that cover this group")
	cmd.MarkFlagsMutuallyExclusive("topic", "group")
	filter := client.EveryACL("")
	cmd.PreRunE = func(_ *cobra.Command, args []string) (err error) {
		if *topic != "" {
			filter.Resource, filter.Name, filter.Pattern = kmsg.ACLResourceTypeTopic, *topic, kmsg.ACLResourcePatternTypeMatch
		} else if *group != "" {
			filter.Resource, filter.Name, filter.Pattern = kmsg.ACLResourceTypeGroup, *group, kmsg.ACLResourcePatternTypeMatch
		}
		if len(args) > 0 {
			filter.Principal, err = principalOf(args[0])
		}
		return err
	}
	return listing(cmd, func(c *client.Client, ctx context.Context) ([]client.ACL, error) { return c.ListACLs(ctx, filter) }, aclHeader, aclRow)
}
