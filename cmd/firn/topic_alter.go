package main

import (
	"errors"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

func topicAlterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alter TOPIC",
		Short: "Change a topic's settings, or give it more partitions",
		Long: `Change a topic's settings, or give it more partitions, and then describe it.

Nothing changes unless the broker accepts all of it. With more partitions, most keys go to
another partition than their earlier records did.`,
		Example: `  firn topic alter orders --config retention.ms=2592000000
  firn topic alter orders --unset retention.ms --partitions 12`,
		Args: withUsage(cobra.ExactArgs(1)),
	}
	flags := addClientFlags(cmd)
	partitions := cmd.Flags().Int32("partitions", 0, "the new number of partitions")
	pairs := cmd.Flags().StringArray("config", nil, "a topic setting as `key=value`; may be repeated")
	unset := cmd.Flags().StringArray("unset", nil, "return a setting to its default, by its `key`; may be repeated")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := topicSettings(*pairs)
		if err != nil {
			return err
		}
		change := client.TopicChange{Partitions: ifGiven(cmd, "partitions", partitions), Set: settings, Unset: *unset}
		if change.Partitions == nil && len(settings)+len(*unset) == 0 {
			return usageError(cmd, errors.New("give --config, --unset or --partitions"))
		}
		return flags.connected(cmd, func(c *client.Client) error {
			if err := c.AlterTopic(cmd.Context(), args[0], change); err != nil {
				return err
			}
			topic, err := c.DescribeTopic(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return printEither(cmd.OutOrStdout(), flags.json, topic, printTopic)
		})
	}
	return cmd
}

func topicSettings(pairs []string) (map[string]*string, error) {
	settings := map[string]*string{}
	for _, pair := range pairs {
		key, value, err := splitPair("config", pair)
		if err != nil {
			return nil, err
		}
		settings[key] = &value
	}
	return settings, nil
}
