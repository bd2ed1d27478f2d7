package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
)

// clientFlags are shared by every command that talks to a broker.
type clientFlags struct {
	brokers []string
	json    bool
}

func addClientFlags(cmd *cobra.Command) *clientFlags {
	f := &clientFlags{}
	cmd.Flags().StringSliceVar(&f.brokers, "brokers", []string{"127.0.0.1:9092"}, "brokers to connect to, as `host:port`, separated by commas")
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
	return f
}

// connected calls do with a client, and closes it afterwards.
func (f *clientFlags) connected(cmd *cobra.Command, do func(*client.Client) error) error {
	c, err := client.Connect(cmd.Context(), f.brokers)
	if err != nil {
		return err
	}
	defer c.Close()
	return do(c)
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nUsage: %s\nRun `%s --help` for examples", err, cmd.UseLine(), cmd.CommandPath())
}

// withUsage adds the command's synopsis to a complaint about its arguments.
func withUsage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return usageError(cmd, err)
		}
		return nil
	}
}

func splitPair(flag, pair string) (key, value string, err error) {
	key, value, ok := strings.Cut(pair, "=")
	if !ok || key == "" {
		return "", "", fmt.Errorf("--%s %q must have the form key=value", flag, pair)
	}
	return key, value, nil
}

// ifGiven returns value only if the user gave the flag.
func ifGiven[T any](cmd *cobra.Command, flag string, value *T) *T {
	if cmd.Flags().Changed(flag) {
		return value
	}
	return nil
}
