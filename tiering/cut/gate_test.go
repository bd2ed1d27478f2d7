package cut

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"firn/tiering/keys"
)

// A goroutine that waits for a mutex stops the simulated clock, so these tests only try it.
func passable(g *Gate) bool {
	open := g.appends.TryRLock()
	if open {
		g.appends.RUnlock()
	}
	return open
}

func TestOnlyTheLatestRoundOpensTheGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Gate
		first, second := keys.Round{Number: 1}, keys.Round{Number: 2}
		require.False(t, g.open(keys.Round{}))
		require.True(t, passable(&g))

		g.close(first)
		time.Sleep(freezeLease * 3 / 4)
		g.close(second)
		time.Sleep(freezeLease * 3 / 4)
		require.False(t, g.open(first))
		require.False(t, g.open(keys.Round{}), "a probe")
		require.False(t, passable(&g))

		require.True(t, g.open(second))
		require.True(t, passable(&g))
		require.False(t, g.open(second))
	})
}

func TestAGateThatNobodyOpensLapsesAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Gate
		round := keys.Round{Number: 1}
		g.close(round)
		time.Sleep(freezeLease + 1)
		require.True(t, passable(&g))
		require.False(t, g.open(round))
	})
}

func TestClosingWaitsForTheAppendsThatHavePassed(t *testing.T) {
	var g Gate
	round, closed := keys.Round{Number: 1}, make(chan struct{})
	done := g.Pass()
	go func() {
		g.close(round)
		close(closed)
	}()
	require.Eventually(t, func() bool { return !passable(&g) }, time.Minute, time.Millisecond)
	select {
	case <-closed:
		t.Fatal("the gate closed on an append")
	default:
	}
	done()
	<-closed
	g.open(round)
	g.Pass()()
}
