package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

// minPasswordLength is the same as for bootstrap.password. The broker cannot check it, as it gets only salted forms.
const minPasswordLength = 8

func userCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "user",
		Short: "Add, list and delete users",
		Example: `  firn user add billing --new-password-file billing.txt --command-config admin.properties
  firn user list --command-config admin.properties`,
	}
	return withSubcommands(cmd, userAddCommand(), userListCommand(), userDeleteCommand())
}

func userAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a user, or change a user's password",
		Long: `Add a user, or change a user's password, for every mechanism at once.

A new user may do nothing until ` + "`firn acl add`" + ` allows it.`,
		Example: `  firn user add billing --new-password-file billing.txt
  openssl rand -hex 16 | tee billing.txt | firn user add billing`,
		Args: withUsage(cobra.ExactArgs(1)),
	}
	flags := addClientFlags(cmd)
	file := cmd.Flags().String("new-password-file", "-", "read the user's password from `FILE`; - is standard input")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := args[0]
		if name == "" || name == "*" || strings.HasPrefix(name, principalPrefix) {
			return fmt.Errorf("give a name such as billing, without %s", principalPrefix)
		}
		return flags.connected(cmd, func(c *client.Client) error {
			password, err := readPassword(cmd, "new-password-file", *file)
			if err != nil {
				return err
			}
			if len(password) < minPasswordLength {
				return fmt.Errorf("the new password must have at least %d characters", minPasswordLength)
			}
			if err := c.SetPassword(cmd.Context(), name, password); err != nil {
				return err
			}
			if flags.json {
				return jsonLines(cmd.OutOrStdout()).Encode(map[string]string{"name": name})
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "Set the password of user", name)
			return err
		})
	}
	return cmd
}

func userListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the users",
		Example: `  firn user list --json`,
		Args:    withUsage(cobra.NoArgs),
	}
	return listing(cmd, (*client.Client).ListUsers, "NAME\tMECHANISMS", func(u client.User) string {
		return nameText(u.Name) + "\t" + strings.Join(u.Mechanisms, ",")
	})
}

func userDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete NAME...",
		Short:   "Delete users and end their connections; their ACLs stay",
		Example: `  firn user delete billing`,
		Args:    withUsage(cobra.MinimumNArgs(1)),
	}
	return deleting(cmd, "user", (*client.Client).DeleteUser)
}
