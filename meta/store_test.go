package meta_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"firn/meta"
	"firn/meta/controller"
)

func TestConcurrentDecisionsEachSeeTheOneBefore(t *testing.T) {
	s := newStore(t)
	firsts := make([]int64, 8)
	var wg sync.WaitGroup
	for i := range firsts {
		wg.Go(func() {
			assert.NoError(t, s.Update(t.Context(), func(v *meta.View) (change meta.Change, _ error) {
				firsts[i], change = controller.ReserveProducerIDs(v, 10)
				return change, nil
			}))
		})
	}
	wg.Wait()
	require.ElementsMatch(t, []int64{0, 10, 20, 30, 40, 50, 60, 70}, firsts)
}

func TestARefusedOrOvertakenDecisionChangesNothing(t *testing.T) {
	s := newStore(t)
	decidedOn := s.View().Index
	var drop meta.Change
	drop.DropTopic(s.createTopic("t", 1))
	want := s.contents()

	refusal := errors.New("refused")
	require.ErrorIs(t, s.Update(t.Context(), func(*meta.View) (meta.Change, error) { return drop, refusal }), refusal)
	require.ErrorIs(t, s.ProposeAfter(decidedOn, drop), meta.ErrUnavailable)
	require.Equal(t, want, s.contents())
	s.restart()
	require.Equal(t, want, s.contents())
	s.createTopic("u", 1)
}

func TestAViewNeverChangesAndItsWatchersHearOfTheNext(t *testing.T) {
	s := newStore(t)
	busy, quiet := s.createTopic("busy", 1), s.createTopic("quiet", 1)
	old, outdated := s.Watch()
	select {
	case <-outdated:
		t.Fatal("the view is outdated before any change")
	default:
	}
	s.upload(controller.Leader{Topic: busy})
	<-outdated
	require.Zero(t, old.Topic("busy").Partitions[0].TieredEnd)
	require.EqualValues(t, 10, s.View().Topic("busy").Partitions[0].TieredEnd)
	require.Same(t, old.TopicByID(quiet), s.View().TopicByID(quiet))
}

func TestTheCatalogStartsAtTheSegmentThatHoldsAnOffset(t *testing.T) {
	s := newStore(t)
	id := s.createTopic("t", 2)
	for range 3 {
		s.upload(controller.Leader{Topic: id})
		s.upload(controller.Leader{Topic: id, Partition: 1})
	}
	all := s.segments(id, 0, 0)
	require.Len(t, all, 3)
	for offset, skipped := range map[int64]int{9: 0, 10: 1, 29: 2} {
		require.Equal(t, all[skipped:], s.segments(id, 0, offset))
	}
	require.Empty(t, s.segments(id, 0, 30))

	s.update(func(*meta.View) (change meta.Change, _ error) {
		change.DropSegments(id, 0, 20)
		return change, nil
	})
	require.Equal(t, all[2:], s.segments(id, 0, 0))
	require.Len(t, s.segments(id, 1, 0), 3)
}

func TestAChangeLargerThanOneBadgerTransactionIsKeptWhole(t *testing.T) {
	s := newStore(t)
	id := s.createTopic("wide", controller.MaxNewPartitions)
	s.upload(controller.Leader{Topic: id, Partition: 7})
	s.restart()
	require.Len(t, s.View().Topic("wide").Partitions, controller.MaxNewPartitions)

	s.update(func(*meta.View) (change meta.Change, _ error) {
		change.DropTopic(id)
		return change, nil
	})
	s.restart()
	require.Empty(t, s.contents().Topics)
	require.Empty(t, s.segments(id, 7, 0))
}
