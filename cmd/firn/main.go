// Firn is a Kafka-compatible broker that keeps new records on local disk and
// history in a bucket. This package is its command line: flags in, text out.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// Once the first signal has asked for a clean stop, a second one kills.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run returns the exit code.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	addCompletion(root)
	var began bool
	if err := root.ExecuteContext(context.WithValue(ctx, begun{}, &began)); err != nil {
		fmt.Fprintln(stderr, "firn:", err)
		return exitCode(ctx, err, began)
	}
	return 0
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "firn",
		Short: "A Kafka-compatible broker that keeps history in a bucket",
		Example: `  firn serve
  echo hello | firn produce greetings
  firn consume greetings --exit
  firn topic describe greetings`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(usageError)
	root.AddCommand(serveCommand(), doctorCommand(), restoreCommand(), bucketCommand(), topicCommand(), groupCommand(), clusterCommand(), userCommand(), aclCommand(), produceCommand(), consumeCommand(), versionCommand())
	return root
}
