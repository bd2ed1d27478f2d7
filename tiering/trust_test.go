package tiering_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/internal/vfs"
	"firn/tiering"
)

// intactOn reports whether a node that starts on a disk would vouch for its replica.
func (p *topic) intactOn(disk *vfs.Mem) bool {
	options := p.n.Options
	options.FS = disk
	s, err := tiering.Open(options)
	require.NoError(p.t, err)
	defer func() { require.NoError(p.t, s.Close()) }()
	return s.Intact(options.Meta.View().TopicByID(p.id), 0)
}

func TestOnlyAReplicaThatSyncedIsTrustedAfterACrash(t *testing.T) {
	simulate(t, func(t *testing.T, n *node) {
		crashed := func() *vfs.Mem { return n.disk.PowerCut(rand.New(rand.NewPCG(1, 1))) }
		synced, lazy, reformed := n.create("synced"), n.create("lazy", "sync.before.ack=false"), n.create("reformed", "sync.before.ack=false")
		for _, p := range []*topic{synced, lazy, reformed} {
			p.write(3)
		}
		reformed.configure("sync.before.ack=true")
		n.Sync()
		require.True(t, synced.intactOn(crashed()))
		require.False(t, lazy.intactOn(crashed()))
		require.False(t, reformed.intactOn(crashed()), "its earlier records were never synced")

		refusedStart := crashed()
		require.False(t, lazy.intactOn(refusedStart))
		require.False(t, lazy.intactOn(refusedStart), "a start that never registered has told nobody")

		var stopped *vfs.Mem
		n.restart(func() { stopped = n.disk.Clone() })
		require.True(t, lazy.intactOn(stopped))
		require.True(t, reformed.intactOn(n.disk.Clone()))
		require.False(t, lazy.intactOn(n.disk.Clone()))
	})
}
