package client

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestABoundedReadLeavesOutLaterRecords(t *testing.T) {
	p := newProgress(0)
	require.True(t, p.expect(0, 0, 2, true))
	require.True(t, p.expect(1, 0, 5, true))
	require.False(t, p.expect(2, 3, 3, true))

	fetched := []*kgo.Record{{Offset: 0}, {Offset: 1}, {Offset: 2}}
	wanted, finished := p.take(fetched)
	require.Equal(t, fetched[:2], wanted)
	require.Equal(t, []int32{0}, finished)
	require.False(t, p.done())

	// The last offsets of partition 1 were compacted away.
	wanted, _ = p.take([]*kgo.Record{{Partition: 1, Offset: 7}})
	require.Empty(t, wanted)
	require.True(t, p.done())
}

func TestCountEndsAReadThatFollows(t *testing.T) {
	p := newProgress(2)
	require.True(t, p.expect(0, 0, 0, false))
	wanted, _ := p.take([]*kgo.Record{{Offset: 0}, {Offset: 1}, {Offset: 2}})
	require.Len(t, wanted, 2)
	require.True(t, p.done())
}

func TestAnOffsetMustLieBetweenStartAndEnd(t *testing.T) {
	for wanted, want := range map[int64]int64{FromStart: 5, FromEnd: 9, 5: 5, 9: 9} {
		first, err := firstOffset(wanted, 5, 9)
		require.NoError(t, err)
		require.Equal(t, want, first)
	}
	for _, wanted := range []int64{4, 10} {
		_, err := firstOffset(wanted, 5, 9)
		require.ErrorContains(t, err, "out of range; it starts at 5 and ends at 9")
	}
}
