package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"firn/cmd/firn/internal/client"
)

// The exit codes, which docs/cli.md lists.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitDenied      = 4
	exitNotFound    = 5
	exitInterrupted = 130
)

// begun is the key of a flag in a command's context.
type begun struct{}

// begin says that the arguments and settings were understood, so that no later error is one of usage.
func begin(cmd *cobra.Command) { *cmd.Context().Value(begun{}).(*bool) = true }

func exitCode(ctx context.Context, err error, began bool) int {
	is := func(kinds ...error) bool {
		return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
	}
	switch {
	case ctx.Err() != nil:
		return exitInterrupted
	case !began, is(client.ErrBadAddress):
		return exitUsage
	case is(client.ErrNoBroker):
		return exitUnreachable
	case is(client.ErrNoEntry, kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed):
		return exitDenied
	case is(client.ErrNotFound):
		return exitNotFound
	}
	return exitFailed
}
