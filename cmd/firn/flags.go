package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"firn/cmd/firn/internal/client"
	"firn/cmd/firn/internal/profile"
)

// clientFlags are shared by every command that talks to a broker.
type clientFlags struct {
	given                    profile.Profile
	configFile, passwordFile string
	json                     bool
}

func addClientFlags(cmd *cobra.Command) *clientFlags {
	f := &clientFlags{}
	cmd.Flags().StringSliceVar(&f.given.Brokers, "brokers", []string{"127.0.0.1:9092"}, "brokers to connect to, as `host:port`, separated by commas")
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
	cmd.Flags().StringVar(&f.configFile, "command-config", "", "read brokers, TLS and login from a Java client's properties `FILE`; flags beat it")
	cmd.Flags().BoolVar(&f.given.TLS, "tls", false, "connect with TLS, trusting the system's authorities")
	cmd.Flags().StringVar(&f.given.TrustStore, "tls-ca", "", "connect with TLS, trusting the authorities in a PEM `FILE`")
	cmd.Flags().StringVar(&f.given.KeyStore, "tls-keystore", "", "connect with TLS, showing the certificate and key in a PEM `FILE`")
	cmd.Flags().StringVar(&f.given.User, "user", "", "log in by SASL as `NAME`")
	cmd.Flags().StringVar(&f.given.Mechanism, "mechanism", "", "PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512 (the default)")
	cmd.Flags().StringVar(&f.passwordFile, "password-file", "", "read the login's password from `FILE`; - is the first line of standard input (default: $"+passwordVariable+")")
	f.complete(cmd)
	return f
}

// profile lays the flags over the properties file.
func (f *clientFlags) profile(cmd *cobra.Command) (p profile.Profile, err error) {
	for _, flag := range []string{"command-config", "tls-ca", "tls-keystore", "user", "password-file"} {
		// An unset shell variable must not turn TLS or the login off.
		if given := cmd.Flags().Lookup(flag); given.Changed && given.Value.String() == "" {
			return p, fmt.Errorf("--%s must not be empty", flag)
		}
	}
	if f.configFile != "" {
		if p, err = profile.Read(f.configFile); err != nil {
			return p, fmt.Errorf("--command-config: %w", err)
		}
	}
	if cmd.Flags().Changed("brokers") || len(p.Brokers) == 0 {
		p.Brokers = f.given.Brokers
	}
	p.TLS, p.Mechanism = p.TLS || f.given.TLS, cmp.Or(f.given.Mechanism, p.Mechanism)
	p.TrustStore, p.KeyStore = cmp.Or(f.given.TrustStore, p.TrustStore), cmp.Or(f.given.KeyStore, p.KeyStore)
	if f.given.User != "" && f.given.User != p.User {
		p.User, p.Password = f.given.User, ""
	}
	switch {
	case f.passwordFile != "":
		p.Password, err = readPassword(cmd, "password-file", f.passwordFile)
	case p.User != "" && p.Password == "":
		if p.Password = os.Getenv(passwordVariable); p.Password == "" {
			err = fmt.Errorf("--user needs a password; give --password-file or set %s", passwordVariable)
		}
	}
	return p, err
}

func (f *clientFlags) target(cmd *cobra.Command) (target client.Target, err error) {
	p, err := f.profile(cmd)
	if err != nil {
		return target, err
	}
	target.Brokers, target.User = p.Brokers, p.User
	if target.TLS, err = p.TLSConfig(); err == nil {
		target.SASL, err = p.SASL()
	}
	if err == nil {
		begin(cmd)
	}
	return target, err
}

// connected calls do with a client, and closes it afterwards.
func (f *clientFlags) connected(cmd *cobra.Command, do func(*client.Client) error) error {
	target, err := f.target(cmd)
	if err != nil {
		return err
	}
	c, err := client.Connect(cmd.Context(), target)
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
