package group

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"firn/meta/ledger"
	"firn/meta/ledger/ledgertest"
)

func TestNoReplyLeavesBeforeItsStateIsCommitted(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		p, read := r.peer("range"), r.createTopic("read", 1)
		commit := func() call {
			c := commitOf(read, 1)
			c.Identity, c.Generation = p.request.Identity, p.told.Number
			return r.begin(func() error { return r.Commit(t.Context(), theGroup, c)() })
		}
		beat := func() call {
			return r.begin(func() error {
				_, err := r.Beat(t.Context(), "other", joinBeat("m", "read"))
				return err
			})
		}
		for _, request := range []func() call{p.join, p.sync, commit, beat} {
			r.log.Hold(true)
			c := request()
			c.waits()
			r.log.Hold(false)
			c.ends(nil)
		}

		r.log.Hold(true)
		before := len(r.log.Entries())
		first, second := commit(), commit()
		require.Len(t, r.log.Entries(), before+2, "a commit does not wait for the one before")
		p.beats(nil)
		r.log.Hold(false)
		first.ends(nil)
		second.ends(nil)
	})
}

func TestAFailedAppendLeavesTheGroupAsTheLogHasIt(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		a, b := r.peer("range"), r.peer("range")
		form(a)
		joining := b.join()
		r.log.Fail(errors.New("the disk is failing"))
		a.join().ends(kerr.CoordinatorNotAvailable)
		joining.ends(kerr.CoordinatorNotAvailable)
		require.ErrorIs(t, r.Commit(t.Context(), "new", commitOf(r.createTopic("t", 1), 1))(), kerr.CoordinatorNotAvailable)
		_, err := r.Beat(t.Context(), "other", joinBeat("m", "t"))
		require.ErrorIs(t, err, kerr.CoordinatorNotAvailable)
		_, err = r.DescribeConsumer(t.Context(), "other")
		require.ErrorIs(t, err, kerr.GroupIDNotFound)

		pass(3 * session) // in which the member's timeout cannot be recorded
		require.Equal(t, map[string]string{theGroup: statePreparing}, r.states())
		r.log.Fail(nil)
		pass(2 * session)
		r.requireState(stateEmpty)
	})
}

func TestANewLeaderKnowsOnlyWhatItsLogHas(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		a := r.peer("range")
		form(a)
		committed := int64(len(r.log.Entries()))
		r.log.Hold(true)
		joining := r.peer("range").join()
		r.log.Elect(committed)
		joining.ends(kerr.NotCoordinator)
		a.beats(nil)
	})
}

func TestOnlyGroupsInUseStayInMemory(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		p, read := r.peer("range"), r.createTopic("read", 1)
		form(p)
		for i := range 20 {
			r.commit(fmt.Sprint("committed", i), commitOf(read, 1))
			require.ErrorIs(t, r.Heartbeat(t.Context(), fmt.Sprint("unknown", i), Identity{}, 1), kerr.UnknownMemberID)
		}
		require.Equal(t, 21, r.inMemory())
		p.outlast(keepActive)
		require.Equal(t, 1, r.inMemory())
		r.restart()
		require.Len(t, r.states(), 21)
		require.EqualValues(t, 1, r.offset("committed7", read))
		pass(time.Second)
		require.Equal(t, 1, r.inMemory())
	})
}

// narrowLog takes only small batches.
type narrowLog struct{ *ledgertest.Topic }

func (l narrowLog) Watch() (uuid.UUID, []ledger.Placement, <-chan struct{}) {
	id, placements, outdated := l.Topic.Watch()
	placements[0].Log = l
	return id, placements, outdated
}

func (l narrowLog) Append(epoch int32, records []ledger.Record) (int64, error) {
	size := 0
	for _, r := range records {
		size += len(r.Key) + len(r.Value)
	}
	if size > 1000 {
		return 0, kerr.MessageTooLarge
	}
	return l.Topic.Append(epoch, records)
}

func TestOnlyACommitMustFitOneBatch(t *testing.T) {
	withRig(t, func(o *Options) { o.Topic = narrowLog{o.Topic.(*ledgertest.Topic)} }, func(t *testing.T, r *rig) {
		wide := r.createTopic("wide", 200)
		all := commitOf(wide, 1)
		require.ErrorIs(t, r.Commit(t.Context(), theGroup, all)(), kerr.InvalidCommitOffsetSize)
		require.EqualValues(t, -1, r.offset(theGroup, wide))
		for i := range all.Offsets {
			r.commit(theGroup, Commit{Generation: -1, Offsets: all.Offsets[i : i+1]})
		}
		require.NoError(t, r.Delete(t.Context(), theGroup))
		require.Empty(t, r.live())

		bulky := r.peer("range")
		bulky.request.Protocols[0].Metadata = make([]byte, 1000)
		bulky.join().ends(kerr.UnknownServerError)
		form(r.peer("range"))
	})
}

func TestTextThatNoRecordCanHoldIsRefused(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		long, ctx := strings.Repeat("x", maxText+1), t.Context()
		require.ErrorIs(t, r.Commit(ctx, long, commitOf(r.createTopic("t", 1), 1))(), kerr.InvalidGroupID)
		require.ErrorIs(t, r.Delete(ctx, long), kerr.InvalidGroupID)
		_, err := r.Fetch(ctx, long, Fetch{All: true})
		require.ErrorIs(t, err, kerr.InvalidGroupID)
		require.EqualValues(t, -1, r.offset(theGroup, topic{name: long}))
		r.peer(long).join().ends(kerr.InvalidRequest)
		r.staticPeer(long, "range").join().ends(kerr.InvalidRequest)
		for _, edit := range []func(*Beat){
			func(b *Beat) { b.MemberID = long }, func(b *Beat) { b.InstanceID = &long }, func(b *Beat) { b.Rack = &long },
			func(b *Beat) { b.Regex = &long }, func(b *Beat) { b.Topics = []string{long} },
		} {
			beat := joinBeat("m", "t")
			edit(&beat)
			_, err := r.Beat(ctx, theGroup, beat)
			require.ErrorIs(t, err, kerr.InvalidRequest)
		}
		require.Empty(t, r.log.Entries())
	})
}
