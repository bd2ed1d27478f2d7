package group

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"firn/meta/ledger"
)

func (r *rig) stage(id string, producer int64, c Commit) {
	r.t.Helper()
	c.Transaction = &ledger.Transaction{Producer: producer}
	r.commit(id, c)
}

func TestOffsetsOfADeletedTopicAreHiddenAtOnceAndRemovedSoon(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		first, second, staying := r.createTopic("first", 3), r.createTopic("second", 2), r.createTopic("staying", 1)
		for _, topic := range []topic{first, second, staying} {
			r.commit(theGroup, commitOf(topic, 1))
		}
		r.deleteTopic(first)
		reborn := r.createTopic("first", 1)
		require.EqualValues(t, -1, r.offset(theGroup, reborn))
		r.stage(theGroup, 7, commitOf(reborn, 2))
		pass(sweepPause)
		r.log.End(7, true)
		require.EqualValues(t, 2, r.offset(theGroup, reborn))
		require.Equal(t, 4, r.live()[kindOffset])

		r.Close()
		r.deleteTopic(second)
		r.restart()
		pass(firstSweep - time.Second)
		require.Equal(t, 4, r.live()[kindOffset], "the start is not slowed by a scan")
		pass(time.Second)
		require.Equal(t, 2, r.live()[kindOffset])
	})
}

func TestCleanupKeepsOffsetsByDefaultAndRemovesUnusedGroups(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		read := r.createTopic("read", 1)
		r.commit("paused", commitOf(read, 1))
		r.stage("staged", 7, commitOf(read, 1))
		form(r.peer("range"))
		_, err := r.Beat(t.Context(), "consumer", joinBeat("m", "read"))
		require.NoError(t, err)
		pass(3 * r.Config.CleanupInterval)
		require.Equal(t, map[string]string{"paused": stateEmpty, "staged": stateEmpty}, r.states())
		require.Equal(t, map[byte]int{kindOffset: 2, kindClassic: 2}, r.live())
	})
}

func TestOffsetsExpireOnlyOnceNobodyUsesThem(t *testing.T) {
	const retention, interval = 10 * time.Minute, time.Minute
	configure := func(o *Options) {
		o.Config.OffsetRetention, o.Config.CleanupInterval, o.Config.ConsumerSession = retention, interval, time.Hour
	}
	withRig(t, configure, func(t *testing.T, r *rig) {
		read, dropped := r.createTopic("read", 1), r.createTopic("dropped", 1)
		for _, id := range []string{theGroup, "consumer", "simple", "staged"} {
			r.commit(id, commitOf(read, 1))
			r.commit(id, commitOf(dropped, 1))
		}
		r.stage("staged", 7, commitOf(read, 2))
		p := r.peer("range")
		form(p)
		_, err := r.Beat(t.Context(), "consumer", joinBeat("m", "read"))
		require.NoError(t, err)

		p.outlast(retention - interval)
		require.Equal(t, 8, r.live()[kindOffset])
		p.outlast(2 * interval)
		for _, id := range []string{theGroup, "consumer", "staged"} {
			require.Equal(t, []int64{1, -1}, []int64{r.offset(id, read), r.offset(id, dropped)}, id)
		}
		require.NotContains(t, r.states(), "simple")

		r.log.End(7, false)
		pass(retention - interval)
		require.NotContains(t, r.states(), "staged")
		require.EqualValues(t, 1, r.offset(theGroup, read), "its time counts from when the last member went")
		pass(3 * interval)
		require.Equal(t, map[string]string{"consumer": stateStable}, r.states())
	})
}
