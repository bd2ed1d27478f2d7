//go:build realparts

package compat

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// kcat is the command-line client built on librdkafka.
type kcat struct{ addr string }

func (kcat) String() string { return "kcat" }

// write gives every record the first one's headers, as kcat can do no other.
func (k kcat) write(t *testing.T, topic, codec string, records []record) {
	t.Helper()
	// -Z sends an empty key or value as null.
	args := []string{"-P", "-b", k.addr, "-t", topic, "-p", "0", "-K", "\t", "-Z", "-X", "compression.codec=" + codec, "-X", "batch.size=16384"}
	for header := range strings.SplitSeq(records[0].Headers, ",") {
		args = append(args, "-H", strings.Replace(strings.TrimSuffix(header, ":"+null), ":", "=", 1))
	}
	var input strings.Builder
	for _, r := range records {
		fmt.Fprintf(&input, "%s\t%s\n", toBytes(r.Key), toBytes(r.Value))
	}
	run(t, input.String(), "kcat", args...)
}

func (k kcat) read(t *testing.T, topic string, offset int64, n int) []record {
	t.Helper()
	out := run(t, "", "kcat", "-C", "-b", k.addr, "-t", topic, "-p", "0", "-o", fmt.Sprint(offset), "-c", fmt.Sprint(n),
		"-J", "-X", "check.crcs=true")
	text := func(s *string) string {
		if s == nil {
			return null
		}
		return *s
	}
	var records []record
	for line := range strings.Lines(out) {
		var message struct {
			Offset, TS   int64
			Key, Payload *string
			Headers      []*string // name, value, name, value
		}
		require.NoError(t, json.Unmarshal([]byte(line), &message), line)
		require.Equal(t, offset+int64(len(records)), message.Offset)
		var headers []string
		for i := 0; i+1 < len(message.Headers); i += 2 {
			headers = append(headers, text(message.Headers[i])+":"+text(message.Headers[i+1]))
		}
		records = append(records, record{text(message.Key), text(message.Payload), strings.Join(headers, ","), message.TS})
	}
	return records
}

func driveKcat(t *testing.T, words ...string) string {
	verb, topic, args := words[0], words[2], words[3:]
	kcat := func(input string, args ...string) string {
		return run(t, input, "kcat", append([]string{"-q", "-b", words[1]}, args...)...)
	}
	switch verb {
	case "produce":
		require.Contains(t, kcat("", "-V"), "Version 1.7.1")
		for i, codec := range args[1:] {
			var input strings.Builder
			for n := range perCodec {
				fmt.Fprintln(&input, numbered(i*perCodec+n))
			}
			kcat(input.String(), "-P", "-t", topic, "-X", "compression.codec="+codec, "-X", "linger.ms=50")
		}
		return ""
	case "consume":
		values := kcat("", "-G", topic, "-c", args[0], "-X", "auto.offset.reset=earliest", topic)
		return values + strings.TrimPrefix(kcat("", "-Q", "-t", topic+":0:"+args[1]), topic+" [0] offset ")
	default:
		kcat("committed\n", "-P", "-t", topic, "-X", "transactional.id="+topic)
		return kcat("", "-C", "-t", topic, "-c", "1", "-X", "isolation.level=read_committed")
	}
}
