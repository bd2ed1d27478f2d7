//go:build realparts

package compat

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/localstack/launch"
)

// perCodec is how many records a client writes in each codec.
const perCodec = 200

// A driver has a client do one of three things with partition 0 of a topic, and returns what it printed.
// The programs in testdata/clients take the same words: VERB BROKER TOPIC ARGUMENT...
//
//	produce TIME CODEC...  writes numbered records, perCodec in each codec, 10 ms apart from TIME on.
//	consume COUNT TIME     prints that many values as a member of the group TOPIC and commits,
//	                       and then prints the first offset at or after TIME.
//	transact               aborts the value "aborted", and then commits "committed" together with the offset 1
//	                       for the group TOPIC. It prints the first value that it can read as committed.
type driver func(t *testing.T, words ...string) string

// library is a client as the compatibility page names it.
type library struct {
	drive  driver
	codecs []string
	// plainCommits means that its transactions can neither be aborted nor carry offsets.
	plainCommits bool
}

func libraries(t *testing.T) map[string]library {
	text, err := os.ReadFile("testdata/clients/requirements.txt")
	require.NoError(t, err)
	all, requirements := map[string]library{}, strings.Fields(string(text))
	for _, requirement := range requirements {
		name, version, _ := strings.Cut(requirement, "==")
		script := "testdata/clients/use_" + strings.ReplaceAll(name, "-", "_") + ".py"
		if _, err := os.Stat(script); err == nil { // the others are codecs
			all[name+" "+version] = library{codecs: codecs(), drive: func(t *testing.T, words ...string) string {
				return python(t, requirements, "", append([]string{script}, words...)...)
			}}
		}
	}
	for _, version := range []string{launch.KafkaVersion, "3.4.1", "2.8.2"} {
		all["Java "+version] = library{codecs: codecs(), drive: javaDriver(t.TempDir(), version)}
	}
	const kafkaJS = "2.2.4" // which has gzip built in, and no other codec
	all["KafkaJS "+kafkaJS] = library{codecs: codecs()[:2], drive: func(t *testing.T, words ...string) string {
		return node(t, []string{"kafkajs@" + kafkaJS}, append([]string{"testdata/clients/use_kafkajs.cjs"}, words...)...)
	}}
	all["kcat 1.7.1"] = library{codecs: codecs(), drive: driveKcat, plainCommits: true}
	all["sarama "+moduleVersion(t, "github.com/IBM/sarama")] = library{codecs: codecs(), drive: driveSarama}
	all["franz-go "+moduleVersion(t, "github.com/twmb/franz-go")] = library{codecs: codecs(), drive: driveFranz}
	return all
}

func moduleVersion(t *testing.T, module string) string {
	return strings.Trim(run(t, "", "go", "list", "-m", "-f", "{{.Version}}", module), "v\n")
}

func javaDriver(dir, version string) driver {
	jars, compiled := launch.Jars{"org.apache.kafka:kafka-clients:" + version, launch.SimpleLogger}, false
	return func(t *testing.T, words ...string) string {
		if !compiled {
			require.NoError(t, jars.Compile(t.Context(), dir, "testdata/clients/UseJava.java"))
			compiled = true
		}
		cmd, err := jars.Program(t.Context(), dir, "UseJava", words...)
		require.NoError(t, err)
		return run(t, "", cmd.Path, cmd.Args[1:]...)
	}
}

func number(t *testing.T, word string) int64 {
	n, err := strconv.ParseInt(word, 10, 64)
	require.NoError(t, err)
	return n
}

func TestEveryClientProducesConsumesSeeksAndTransacts(t *testing.T) {
	t.Parallel()
	b, all := startThree(t), libraries(t)
	var listed []string
	for _, row := range tableUnder(t, compatibilityPage, "## Clients") {
		listed = append(listed, row[0])
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(all)), listed, "the clients that are run, and those on the page")

	for name, client := range all {
		t.Run(name, func(t *testing.T) {
			topic, count := strings.ReplaceAll(name, " ", "-"), perCodec*len(client.codecs)
			b.createTopic(t, topic)
			client.drive(t, append([]string{"produce", b.addr, topic, fmt.Sprint(time.Now().Add(-time.Hour).UnixMilli())}, client.codecs...)...)
			b.awaitOffset(t, b.admin.ListEndOffsets, topic, int64(count))
			b.moveToBucket(t, topic)
			for i, codec := range client.codecs {
				requireStoredIn(t, codec, b.fetchBatches(t, topic, int64(i*perCodec), int64((i+1)*perCodec)), name)
			}

			// kcat stamps records itself, so the times are taken from what is stored.
			stored := franz{addr: b.addr}.read(t, topic, 0, count)
			at := stored[count*2/3].Millis
			var want []string
			for n := range count {
				want = append(want, numbered(n))
			}
			want = append(want, fmt.Sprint(slices.IndexFunc(stored, func(r record) bool { return r.Millis >= at })))
			require.Equal(t, want, strings.Fields(client.drive(t, "consume", b.addr, topic, fmt.Sprint(count), fmt.Sprint(at))))
			b.requireCommitted(t, topic, topic, int64(count))

			topic += "-transactions"
			b.createTopic(t, topic)
			require.Equal(t, "committed", strings.TrimSpace(client.drive(t, "transact", b.addr, topic)))
			require.Equal(t, [][]string{{"committed"}}, b.readCommitted(t, topic))
			if !client.plainCommits {
				b.awaitOffset(t, b.admin.ListCommittedOffsets, topic, 4) // with two markers
				b.requireCommitted(t, topic, topic, 1)
			}
		})
	}
}
