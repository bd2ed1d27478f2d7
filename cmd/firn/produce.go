package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"firn/cmd/firn/internal/client"
)

// longInput is the size of file from which progress is shown.
const longInput = 16 << 20

type produceFlags struct {
	repartition                 bool
	key, separator, compression string
	headers                     []string
	partition                   int32
	timeout                     time.Duration
}

func produceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "produce TOPIC [FILE]",
		Short: "Write a record for each line of a file or of standard input",
		Long: `Write a record for each line of FILE, or of standard input if FILE is missing or "-".

Bytes are kept as they are, apart from the line's LF or CRLF. The topic is created
if the broker allows it. Success means that every record was acknowledged.

With --json each line is a record as consume --json prints it. Only "value" is needed.`,
		Example: `  echo hello | firn produce greetings
  firn produce logs app.log --compression zstd --header host=web-1
  printf 'alice:1\nbob:2\n' | firn produce scores --key-separator :
  echo '{"key": "alice", "value": {"score": 1}}' | firn produce scores --json
  firn consume orders --exit --json | firn produce copy --json`,
		Args: withUsage(cobra.RangeArgs(1, 2)),
	}
	flags := addClientFlags(cmd)
	var f produceFlags
	cmd.Flags().StringVar(&f.key, "key", "", "the key of every record (default: null)")
	cmd.Flags().StringVar(&f.separator, "key-separator", "", "split each line into key and value at the first `TEXT`; \\t is a tab")
	cmd.Flags().StringArrayVar(&f.headers, "header", nil, "a header for every record as `key=value`; may be repeated")
	cmd.Flags().Int32Var(&f.partition, "partition", 0, "write to this partition (default: by key, else spread out)")
	cmd.Flags().StringVar(&f.compression, "compression", "none", "none, gzip, snappy, lz4 or zstd")
	cmd.Flags().Lookup("json").Usage = "read records as JSON Lines, and print the outcome as JSON"
	cmd.Flags().BoolVar(&f.repartition, "repartition", false, "with --json, choose partitions by key even where a record names one")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 30*time.Second, "how long a record may wait for its acknowledgement")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := f.options(cmd, args[0], flags.json)
		if err != nil {
			return err
		}
		input := cmd.InOrStdin()
		if len(args) == 2 && args[1] != "-" {
			file, err := os.Open(args[1])
			if err != nil {
				return err
			}
			defer file.Close()
			input = file
			if info, err := file.Stat(); err == nil && info.Size() > longInput && isTerminal(cmd.ErrOrStderr()) {
				bar := newProgressBar(cmd.ErrOrStderr(), inBytes)
				defer bar.end()
				input = bar.reading(file, info.Size())
			}
		}
		return flags.connected(cmd, func(c *client.Client) error {
			written, err := c.Produce(cmd.Context(), input, options)
			if flags.json {
				return errors.Join(err, jsonLines(cmd.OutOrStdout()).Encode(map[string]any{"topic": options.Topic, "written": written}))
			}
			return err
		})
	}
	return cmd
}

func (f *produceFlags) options(cmd *cobra.Command, topic string, asJSON bool) (client.ProduceOptions, error) {
	o := client.ProduceOptions{
		Topic:        topic,
		KeySeparator: []byte(strings.ReplaceAll(f.separator, `\t`, "\t")),
		Partition:    ifGiven(cmd, "partition", &f.partition),
		Timeout:      f.timeout,
		JSON:         asJSON,
		Repartition:  f.repartition,
	}
	if cmd.Flags().Changed("key") {
		o.Key = []byte(f.key)
	}
	codec, known := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[strings.ToLower(f.compression)]
	o.Codec = codec
	switch split := cmd.Flags().Changed("key-separator"); {
	case !known:
		return o, fmt.Errorf("--compression %q must be none, gzip, snappy, lz4 or zstd", f.compression)
	case split && f.separator == "":
		return o, errors.New("--key-separator must not be empty")
	case split && o.Key != nil:
		return o, errors.New("give --key or --key-separator, not both")
	case split && asJSON:
		return o, errors.New("give --json or --key-separator, not both")
	case f.repartition && !asJSON:
		return o, errors.New("--repartition needs --json")
	case f.timeout < time.Second:
		return o, errors.New("--timeout must be at least 1s")
	}
	for _, pair := range f.headers {
		key, value, err := splitPair("header", pair)
		if err != nil {
			return o, err
		}
		o.Headers = append(o.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
	}
	return o, nil
}
