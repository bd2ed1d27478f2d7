package group

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

// boundless is the room of decisions that are made without a coordinator.
type boundless struct{}

func (boundless) forGroup() error       { return nil }
func (boundless) forNewcomer(int) error { return nil }
func (boundless) forGrowth(int) error   { return nil }

const smallMemory = 64 << 10

func withSmallMemory(o *Options) { o.Config.MemoryBytes = smallMemory }

// crowd founds groups of one member until one is refused, and returns how many it has.
func (r *rig) crowd() int {
	for count := 0; ; count++ {
		require.Less(r.t, count, smallMemory/leastMemberBytes)
		if _, err := r.Beat(r.t.Context(), fmt.Sprint("crowd", count), joinBeat("m")); err != nil {
			require.ErrorIs(r.t, err, kerr.GroupMaxSizeReached)
			return count
		}
	}
}

func TestOnlyNewGroupsAreRefusedPastTheLimit(t *testing.T) {
	withRig(t, func(o *Options) { o.MaxGroups = 2 }, func(t *testing.T, r *rig) {
		read := r.createTopic("read", 1)
		beat := func(id string) error {
			_, err := r.Beat(t.Context(), id, joinBeat("m", "read"))
			return err
		}
		require.ErrorIs(t, beat(strings.Repeat("x", 2<<10)), kerr.PolicyViolation, "a long id counts several times")
		r.commit("offsets", commitOf(read, 1))
		require.NoError(t, beat("members"))
		for _, upset := range []func(){func() {}, r.restart, func() { r.log.Elect(1 << 30) }} {
			upset()
			r.peer("range").join().ends(kerr.PolicyViolation)
			require.ErrorIs(t, beat("new"), kerr.PolicyViolation)
			require.ErrorIs(t, r.Commit(t.Context(), "new", commitOf(read, 1))(), kerr.PolicyViolation)
			r.commit("offsets", commitOf(read, 2))
			require.NoError(t, beat("members"))
			require.Len(t, r.states(), 2)
		}
		require.NoError(t, beat("offsets"), "a change of protocol makes no new group")

		pass(r.Config.CleanupInterval + session) // which removes the one without offsets
		r.commit("second", commitOf(read, 1))
		require.ErrorIs(t, beat("third"), kerr.PolicyViolation)
		require.NoError(t, r.Delete(t.Context(), "second"))
		require.NoError(t, beat("third"))
	})
}

func TestMembersGoOnWhileThereIsNoMemoryForNewOnes(t *testing.T) {
	withRig(t, withSmallMemory, func(t *testing.T, r *rig) {
		old := r.peer("range")
		form(old)
		count := r.crowd()
		r.peer("range").join().ends(kerr.GroupMaxSizeReached)

		old.request.Protocols[0].Metadata = make([]byte, smallMemory/2)
		old.join().ends(kerr.GroupMaxSizeReached)
		old.request.Protocols[0].Metadata = make([]byte, smallMemory/8)
		old.join().ends(nil)
		huge := map[string][]byte{old.told.MemberID: make([]byte, smallMemory/2)}
		_, _, err := r.Sync(t.Context(), theGroup, Sync{Identity: old.request.Identity, Generation: old.told.Number, Assignments: huge})
		require.ErrorIs(t, err, kerr.GroupMaxSizeReached)
		old.sync().ends(nil)
		_, err = r.Beat(t.Context(), "crowd0", joinBeat("m", strings.Repeat("t", maxText)))
		require.ErrorIs(t, err, kerr.GroupMaxSizeReached)

		r.restart()
		pass(0)
		require.Equal(t, count, r.crowd(), "those of before are served, and no more")
		pass(2 * keepActive)
		require.Greater(t, r.crowd(), count, "members that have gone hold nothing")
	})
}

func TestMemberIDsThatWereHandedOutTakeMemory(t *testing.T) {
	withRig(t, withSmallMemory, func(t *testing.T, r *rig) {
		req := r.peer("range").request
		req.CanRetryWithID = true
		var err error
		for range smallMemory / itemBytes {
			_, err = r.Join(t.Context(), theGroup, req)
		}
		require.ErrorIs(t, err, kerr.GroupMaxSizeReached)
		pass(session)
		_, err = r.Join(t.Context(), theGroup, req)
		require.ErrorIs(t, err, kerr.MemberIDRequired)
	})
}

func TestAMemberKeepsNothingOfItsRequest(t *testing.T) {
	frame := []byte("subscription")
	var m classicMember
	m.update(&Join{Protocols: []Protocol{{"range", frame[:3]}}})
	clear(frame)
	require.Equal(t, "sub", string(m.metadata("range")))
	require.Less(t, cap(subscription{}.with(&Beat{Topics: slices.Repeat([]string{"t"}, 1000)}).names), 10)
}
