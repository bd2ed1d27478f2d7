package group

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnExpressionMatchesOnlyWhatItsMemberMaySee(t *testing.T) {
	withRig(t, nil, func(t *testing.T, r *rig) {
		open, secret := r.createTopic("open", 2), r.createTopic("secret", 4)
		targets := func() map[string][]TopicPartitions {
			described, err := r.DescribeConsumer(t.Context(), theGroup)
			require.NoError(t, err)
			byMember := map[string][]TopicPartitions{}
			for _, m := range described.Members {
				byMember[m.MemberID] = m.Target
			}
			return byMember
		}
		allOpen := []TopicPartitions{{open.id, []int32{0, 1}}}
		limited, trusted := joinBeat("limited"), joinBeat("trusted")
		limited.Regex, trusted.Regex = new(".*"), new(".*")
		limited.MaySee = func(name string) bool { return name == open.name }
		require.Equal(t, 2, r.follow(&limited))
		require.Equal(t, allOpen, limited.Owned)

		epoch := limited.Epoch
		r.restart()
		r.follow(&limited)
		require.Equal(t, epoch, limited.Epoch, "a restart alone changes nothing")

		// The target is worked out before the new coordinator has heard the limited member.
		r.restart()
		require.Equal(t, 4, r.follow(&trusted))
		require.Equal(t, map[string][]TopicPartitions{"limited": allOpen, "trusted": {{secret.id, []int32{0, 1, 2, 3}}}}, targets())

		limited.MaySee = nil
		r.follow(&limited)
		require.Len(t, targets()["limited"], 2, "a grant counts from the next heartbeat")
		r.restart()
		limited.MaySee = func(string) bool { return false }
		r.follow(&limited)
		require.Empty(t, targets()["limited"], "and so does its end")
	})
}
