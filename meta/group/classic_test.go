package group

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAnEmptyGroupWaitsWhileMembersKeepComing(t *testing.T) {
	withRig(t, func(o *Options) { o.Config.InitialDelay = 3 * time.Second }, func(t *testing.T, r *rig) {
		a, b := r.peer("range"), r.peer("range")
		first := a.join()
		pass(2 * time.Second)
		second := b.join()
		pass(2 * time.Second)
		first.waits()
		pass(time.Second)
		first.ends(nil)
		second.ends(nil)
		require.Len(t, a.told.Members, 2)

		third, again := r.peer("range").join(), a.join()
		b.join().ends(nil) // only the first rebalance is delayed
		third.ends(nil)
		again.ends(nil)
	})
}

func TestASilentMemberIsDroppedButAWaitingOneIsNot(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		a, b, c := r.peer("range"), r.peer("range"), r.peer("range")
		form(a, b, c)
		waiting := a.join()
		b.outlast(3 * session)
		c.beats(kerr.UnknownMemberID)
		waiting.waits()
		b.join().ends(nil)
		waiting.ends(nil)
		require.Len(t, a.told.Members, 2)

		waiting = b.sync()
		a.outlast(3 * session)
		a.sync().ends(nil)
		waiting.ends(nil)
		require.Equal(t, b.told.MemberID, b.assignment)
		pass(session)
		r.requireState(stateEmpty)
	})
}

func TestARebalanceEndsAtItsTimeoutAndKeepsStaticMembers(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		static, slow, prompt := r.staticPeer("pod", "range"), r.peer("range"), r.peer("range")
		static.request.Session = time.Hour
		form(static, slow)
		waiting := prompt.join()
		slow.outlast(rebalance)
		waiting.ends(nil)
		slow.beats(kerr.UnknownMemberID)
		require.Equal(t, prompt.told.MemberID, prompt.told.Leader)
		require.Len(t, prompt.told.Members, 2)
	})
}

func TestALeaderThatNeverAssignsIsDropped(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		a, b := r.peer("range"), r.peer("range")
		a.join().ends(nil)
		waiting := b.join()
		a.join().ends(nil)
		waiting.ends(nil)
		waiting = b.sync()
		a.outlast(rebalance)
		waiting.ends(kerr.RebalanceInProgress)
		a.beats(kerr.UnknownMemberID)
		b.join().ends(nil)
	})
}

func TestAnUnusedMemberIDHoldsUpARebalanceForOneSession(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		lost := r.peer("range")
		lost.request.CanRetryWithID = true
		lost.join().ends(kerr.MemberIDRequired)
		waiting := r.peer("range").join()
		waiting.waits()
		pass(session)
		waiting.ends(nil)
		lost.join().ends(kerr.UnknownMemberID)
	})
}

func TestMembersVoteAmongTheProtocolsThatAllSupport(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		a, b, c := r.peer("own", "eager", "cooperative"), r.peer("cooperative", "eager"), r.peer("own", "cooperative", "eager")
		form(a, b, c)
		require.Equal(t, "cooperative", a.told.Protocol)

		b.request.Protocols[0].Metadata = []byte("has given up partitions")
		waiting := b.join()
		waiting.waits()
		a.beats(kerr.RebalanceInProgress)
		again := b.join()
		waiting.ends(kerr.RebalanceInProgress)
		r.Close()
		again.ends(kerr.NotCoordinator)
	})
}

func TestAFullGroupTakesBackItsStaticMemberAndShrinksToALowerLimit(t *testing.T) {
	withRig(t, func(o *Options) { o.Config.MaxSize = 2 }, func(t *testing.T, r *rig) {
		a, restarted := r.peer("range"), r.staticPeer("pod", "range")
		form(a, r.staticPeer("pod", "range"))
		r.peer("range").join().ends(kerr.GroupMaxSizeReached)
		restarted.join().ends(nil)
		a.beats(nil)

		r.options.Config.MaxSize = 1
		r.restart()
		waiting := a.join()
		restarted.join().ends(kerr.GroupMaxSizeReached)
		waiting.ends(nil)
	})
}

func TestAStaticMemberThatRestartsDuringARebalanceFencesItsPredecessor(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		leader, old, next := r.peer("range"), r.staticPeer("pod", "range"), r.staticPeer("pod", "range")
		form(leader, old)
		waiting := leader.join()
		old.join().ends(nil)
		waiting.ends(nil)
		syncing, joining := old.sync(), next.join()
		syncing.ends(kerr.FencedInstanceID)
		leader.sync().ends(kerr.RebalanceInProgress) // it would assign to the old id
		leader.join().ends(nil)
		joining.ends(nil)
	})
}

func TestAClassicGroupGoesOnAfterARestartInEveryState(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		a, b := r.peer("range"), r.staticPeer("pod", "range")
		form(a, b)
		b = r.staticPeer("pod", "range")
		b.join().ends(nil)
		pass(session - time.Second)
		r.restart()
		pass(session - time.Second)
		a.beats(nil)
		b.beats(nil)

		generation, waiting := a.told.Number, a.join()
		r.restart()
		waiting.ends(kerr.NotCoordinator)
		b.beats(kerr.RebalanceInProgress)
		waiting = a.join()
		b.join().ends(nil)
		waiting.ends(nil)
		require.Equal(t, generation+1, a.told.Number)

		r.restart()
		waiting = b.sync()
		a.sync().ends(nil)
		waiting.ends(nil)
		require.Equal(t, b.told.MemberID, b.assignment)

		r.restart() // and nobody comes back
		pass(session + time.Second)
		r.requireState(stateEmpty)
	})
}
