package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

// withSubcommands completes a command that only holds others.
func withSubcommands(cmd *cobra.Command, subcommands ...*cobra.Command) *cobra.Command {
	// Without these two, a mistyped subcommand would print the help and succeed.
	cmd.Args = withUsage(cobra.NoArgs)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(subcommands...)
	return cmd
}

// listing completes a command that prints a table. The cells of header and row are separated by tabs.
func listing[T any](cmd *cobra.Command, list func(*client.Client, context.Context) ([]T, error), header string, row func(T) string) *cobra.Command {
	flags := addClientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.connected(cmd, func(c *client.Client) error {
			items, err := list(c, cmd.Context())
			if err != nil {
				return err
			}
			if flags.json {
				return jsonLines(cmd.OutOrStdout()).Encode(items)
			}
			table := newTable(cmd.OutOrStdout())
			fmt.Fprintln(table, header)
			for _, item := range items {
				fmt.Fprintln(table, row(item))
			}
			return table.Flush()
		})
	}
	return cmd
}

// deleting completes a command that deletes each of its arguments. One failure does not stop the others.
func deleting(cmd *cobra.Command, kind string, remove func(*client.Client, context.Context, string) error) *cobra.Command {
	flags := addClientFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return flags.connected(cmd, func(c *client.Client) error {
			deleted := []string{}
			var failures error
			for _, name := range names {
				if err := remove(c, cmd.Context(), name); err != nil {
					failures = errors.Join(failures, err)
					continue
				}
				deleted = append(deleted, name)
				if !flags.json {
					fmt.Fprintln(cmd.OutOrStdout(), "Deleted", kind, nameText(name))
				}
			}
			if flags.json {
				return errors.Join(failures, jsonLines(cmd.OutOrStdout()).Encode(map[string]any{"deleted": deleted}))
			}
			return failures
		})
	}
	return cmd
}
