package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

// addCompletion adds the commands that print a shell's script, with examples like all others.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	cmd, _, _ := root.Find([]string{"completion"})
	cmd.Example = "  source <(firn completion bash)\n  firn completion fish | source"
	for _, shell := range cmd.Commands() {
		shell.Example = "  " + shell.CommandPath() + " > firn." + shell.Name()
	}
}

// names completes from the cluster that the command's flags name.
func (f *clientFlags) names(list func(*client.Client, context.Context) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (offered []string, _ cobra.ShellCompDirective) {
		if f.passwordFile == "-" {
			return nil, cobra.ShellCompDirectiveNoFileComp // reading it would hang the shell
		}
		_ = f.connected(cmd, func(c *client.Client) error { // a shell has no use for the error
			names, err := list(c, cmd.Context())
			for _, name := range names {
				if strings.HasPrefix(name, typed) && name == nameText(name) {
					offered = append(offered, name)
				}
			}
			return err
		})
		return offered, cobra.ShellCompDirectiveNoFileComp
	}
}

// complete has the arguments that a command's synopsis calls TOPIC or GROUP completed from the cluster.
func (f *clientFlags) complete(cmd *cobra.Command) {
	topics, groups := f.names((*client.Client).TopicNames), f.names((*client.Client).GroupNames)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		switch words := strings.Fields(cmd.Use)[1:]; {
		case len(args) > 0 && len(words) > 1:
			return nil, cobra.ShellCompDirectiveDefault // such as produce's FILE
		case len(words) == 0, len(args) > 0 && !strings.HasSuffix(words[0], "..."):
		case strings.HasPrefix(words[0], "TOPIC"):
			return topics(cmd, args, typed)
		case strings.HasPrefix(words[0], "GROUP"):
			return groups(cmd, args, typed)
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}
