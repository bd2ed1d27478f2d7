//go:build realparts

package compat

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kversion"
)

// seeker is a client that sets timestamps and can look them up.
type seeker interface {
	client
	// offsetsAt returns the first offset at or after each time.
	offsetsAt(t *testing.T, topic string, millis ...int64) []int64
}

func TestOldClientsProduceConsumeAndSeekByTimeAcrossTiers(t *testing.T) {
	t.Parallel()
	b := startCluster(t)
	clients := []seeker{
		kafkaPython{b.addr},
		franz{b.addr, "-0.11", kversion.V0_11_0()},
		franz{b.addr, "-1.0", kversion.V1_0_0()},
		franz{b.addr, "-2.1", kversion.V2_1_0()},
	}
	records := sampleText(t, "origin:ледник")
	firstLocal := len(records) * 3 / 4

	// Each client has a topic of its name.
	var topics []string
	for _, c := range clients {
		topics = append(topics, c.String())
		b.createTopic(t, c.String())
		c.write(t, c.String(), "none", records[:firstLocal/2])
		c.write(t, c.String(), "gzip", records[firstLocal/2:firstLocal])
	}
	b.moveToBucket(t, topics...)

	for _, c := range clients {
		t.Run(c.String(), func(t *testing.T) {
			topic := c.String()
			c.write(t, topic, "gzip", records[firstLocal:])
			requireRecords(t, records, c.read(t, topic, 0, len(records)))

			var times, want []int64
			for _, offset := range []int{0, 33, firstLocal - 33, firstLocal - 1, firstLocal, len(records) - 1} {
				// Both its own time and one that no record has must find a record.
				times = append(times, records[offset].Millis, records[offset].Millis-1)
				want = append(want, int64(offset), int64(offset))
			}
			require.Equal(t, want, c.offsetsAt(t, topic, times...))

			midBatch := firstLocal - 33
			requireRecords(t, records[midBatch:], c.read(t, topic, int64(midBatch), len(records)-midBatch))
		})
	}
}
