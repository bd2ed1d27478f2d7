package kafkaapi_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type fetchedOffset = kmsg.OffsetFetchResponseTopicPartition

func noOffset(err *kerr.Error) fetchedOffset {
	none := fetchedOffset{Offset: -1, LeaderEpoch: -1, Metadata: new("")}
	if err != nil {
		none.ErrorCode = err.Code
	}
	return none
}

func TestGroupOffsetsReadBackInEveryVersion(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		g, topic := c.newGroup(), c.topic(2)
		require.Equal(t, []fetchedOffset{noOffset(nil)}, g.offsets(g.offsetsRequest(9, topic, 0)))
		require.Empty(t, g.offsets(g.offsetsRequest(9, topic)))
		for commit := int16(2); commit <= 10; commit++ {
			is(t, nil, g.commit(commit, outsider(), topic, 1, int64(commit)))
			for fetch := int16(1); fetch <= 10; fetch++ {
				want := fetchedOffset{Partition: 1, Offset: int64(commit), LeaderEpoch: -1, Metadata: new("note")}
				if commit >= 6 && fetch >= 5 {
					want.LeaderEpoch = 3
				}
				require.Equal(t, []fetchedOffset{noOffset(nil), want}, g.offsets(g.offsetsRequest(fetch, topic, 0, 1)))
				if fetch >= 2 {
					require.Equal(t, []fetchedOffset{want}, g.offsets(g.offsetsRequest(fetch, topic)))
				}
			}
		}
		require.Equal(t, kmsg.ListGroupsResponseGroup{Group: g.name, GroupState: "Empty", GroupType: "classic"}, g.listing(nil, nil))
		is(t, nil, c.group("").commit(9, outsider(), topic, 0, 1), "the empty id is good for offsets")
	})
}

func TestGroupOffsetsAreServedInVersionsThatKafkaHasDropped(t *testing.T) {
	t.Parallel()
	c := startFirn(t).dial()
	g, topic := c.newGroup(), c.topic(1)
	for version := range int16(2) {
		is(t, nil, g.commit(version, outsider(), topic, 0, int64(version)))
		require.EqualValues(t, version, g.offsets(g.offsetsRequest(0, topic, 0))[0].Offset)
	}
}

func TestGroupOffsetsAreRefusedPartitionByPartition(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		g, known, unknown := c.newGroup(), c.topic(3), topic{newName(), [16]byte{1: 1}}
		req := g.commitRequest(9, outsider(), known, 0, 0)
		req.Topics[0].Partitions = []kmsg.OffsetCommitRequestTopicPartition{
			{Partition: 0, Offset: 1, Metadata: new(strings.Repeat("x", 4096))}, {Partition: 1, Offset: 1, Metadata: new(strings.Repeat("x", 4097))},
			{Partition: 2, Offset: 1}, {Partition: 3, Offset: 1},
		}
		outcomes := map[int32]error{}
		for _, p := range ask[*kmsg.OffsetCommitResponse](c, req).Topics[0].Partitions {
			outcomes[p.Partition] = kerr.ErrorForCode(p.ErrorCode)
		}
		require.Equal(t, map[int32]error{0: nil, 1: kerr.OffsetMetadataTooLarge, 2: nil, 3: kerr.UnknownTopicOrPartition}, outcomes)
		require.Equal(t, []int64{1, -1, 1}, []int64{g.offset(known, 0), g.offset(known, 1), g.offset(known, 2)})

		is(t, kerr.UnknownTopicOrPartition, g.commit(9, outsider(), unknown, 0, 1))
		is(t, kerr.UnknownTopicID, g.commit(10, outsider(), unknown, 0, 1))
		require.EqualValues(t, -1, g.offset(unknown, 0))
		require.Equal(t, []fetchedOffset{noOffset(kerr.UnknownTopicID)}, g.offsets(g.offsetsRequest(10, unknown, 0)))
	})
}

func TestGroupOffsetsThatArePipelinedTakeEffectInOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		g, topic := c.newGroup(), c.topic(1)
		const count = 100
		for offset := range int64(count) {
			c.send(g.commitRequest(9, outsider(), topic, 0, offset))
		}
		for range count {
			is(t, nil, receive[*kmsg.OffsetCommitResponse](c, &kmsg.OffsetCommitRequest{Version: 9}).Topics[0].Partitions[0].ErrorCode)
		}
		require.EqualValues(t, count-1, g.offset(topic, 0))
	})
}

func TestGroupOffsetsGoWithTheirTopic(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		g, old := c.newGroup(), c.topic(1)
		is(t, nil, g.commit(10, outsider(), old, 0, 9))
		is(t, nil, c.delete(kmsg.DeleteTopicsRequestTopic{Topic: &old.name}).ErrorCode)
		until(t, "the offset is gone", func() bool { return len(g.offsets(g.offsetsRequest(9, old))) == 0 })
		is(t, nil, c.create(newTopic(old.name, 1))[0].ErrorCode)
		require.EqualValues(t, -1, g.offset(old, 0))
	})
}

func (p *transactor) addOffsets(g testGroup) {
	p.t.Helper()
	is(p.t, nil, p.settled(func() int16 {
		req := &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: g.name}
		return ask[*kmsg.AddOffsetsToTxnResponse](p.client, req).ErrorCode
	}))
}

// stage sends an offset for partition 0 of the producer's topic.
func (p *transactor) stage(version int16, g testGroup, from sender, offset int64) int16 {
	return p.settled(func() int16 {
		return ask[*kmsg.TxnOffsetCommitResponse](p.client, &kmsg.TxnOffsetCommitRequest{
			Version: version, TransactionalID: p.name, Group: g.name, ProducerID: p.id, ProducerEpoch: p.epoch,
			Generation: from.generation, MemberID: from.id, InstanceID: from.instance,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: p.to.name, TopicID: p.to.id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
		}).Topics[0].Partitions[0].ErrorCode
	})
}

func (g testGroup) stableOffset(t topic) fetchedOffset {
	req := g.offsetsRequest(7, t, 0)
	req.RequireStable = true
	return g.offsets(req)[0]
}

func (g testGroup) requireSettlesAt(t topic, want int64) {
	g.t.Helper()
	until(g.t, "the offset is stable", func() bool { return g.stableOffset(t).ErrorCode == 0 })
	require.Equal(g.t, want, g.offset(t, 0))
}

func TestGroupOffsetsOfATransactionCountOnlyOnceItCommits(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		g, p, committed := c.newGroup(), c.newTransactor(), int64(-1)
		for version := range int16(7) {
			for _, commit := range []bool{false, true} {
				end := int16(5)
				if version < 5 {
					p.addOffsets(g)
					end = 3
				}
				is(t, nil, p.stage(version, g, outsider(), committed+10))
				require.Equal(t, committed, g.offset(p.to, 0))
				require.Equal(t, noOffset(kerr.UnstableOffsetCommit), g.stableOffset(p.to))
				if is(t, nil, p.finish(end, commit)); commit {
					committed += 10
				}
				g.requireSettlesAt(p.to, committed)
			}
		}

		is(t, nil, p.stage(5, g, outsider(), 1000))
		is(t, nil, g.remove())
		is(t, nil, p.finish(5, true))
		g.requireSettlesAt(p.to, -1)
	})
}

func TestGroupOffsetsOfAFencedProducerAreRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		g, p := c.newGroup(), c.newTransactor()
		// Without AddOffsetsToTxn. While other producers are busy, Kafka now and then gives the other version's code.
		for version, want := range map[int16]*kerr.Error{3: kerr.InvalidTxnState, 4: kerr.TransactionAbortable} {
			until(t, "the answer is "+want.Message, func() bool { return p.stage(version, g, outsider(), 1) == want.Code })
		}
		impostor := *p
		impostor.id += 1_000_000
		is(t, kerr.InvalidProducerIDMapping, impostor.stage(5, g, outsider(), 1))

		p.addOffsets(g)
		is(t, nil, p.stage(3, g, outsider(), 1))
		c.transactor(p.to, p.name, 60_000)
		is(t, kerr.InvalidProducerEpoch, p.stage(3, g, outsider(), 2))
		is(t, kerr.InvalidProducerEpoch, p.stage(5, g, outsider(), 2))
		g.requireSettlesAt(p.to, -1)
	})
}

func TestGroupOffsetsOfATransactionAreFencedByGeneration(t *testing.T) {
	onBoth(t, func(t *testing.T, c *client) {
		g, p, stranger := c.newGroup(), c.newTransactor(), sender{id: "stranger", generation: 1}
		is(t, kerr.IllegalGeneration, p.stage(5, g, stranger, 1))
		is(t, kerr.GroupIDNotFound, p.stage(6, g, stranger, 1))
		is(t, kerr.InvalidGroupID, p.stage(5, testGroup{c, ""}, outsider(), 1))

		zombie := g.classicMember(9, new("pod")).alone()
		m := g.classicMember(9, new("pod"))
		m.join()
		is(t, kerr.FencedInstanceID, p.stage(5, g, zombie.sender, 1))
		is(t, kerr.UnknownMemberID, p.stage(5, g, stranger, 1))
		is(t, kerr.IllegalGeneration, p.stage(5, g, sender{id: m.id, generation: m.generation - 1}, 1))
		is(t, nil, g.stableOffset(p.to).ErrorCode, "nothing was staged")
		is(t, nil, p.stage(5, g, outsider(), 1))
		is(t, nil, p.stage(5, g, m.sender, 2))

		other := c.newGroup()
		consumer := other.consumerMember(p.to.name).awaitPartitions(1)
		stale := sender{id: consumer.id, generation: consumer.generation - 1}
		is(t, kerr.IllegalGeneration, p.stage(5, other, stale, 1))
		is(t, kerr.StaleMemberEpoch, p.stage(6, other, stale, 1))
		is(t, kerr.UnknownMemberID, p.stage(6, other, stranger, 1))
		is(t, nil, p.stage(5, other, consumer.sender, 3))
		is(t, nil, p.finish(5, true))
		g.requireSettlesAt(p.to, 2)
		other.requireSettlesAt(p.to, 3)
	})
}

func TestGroupsAndOffsetsSurviveARestartAndTheLossOfTheirDatabase(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	node := startFirn(t, "log.dirs="+dir, "offsets.topic.num.partitions=3", "transaction.state.log.num.partitions=3")
	c := node.dial()
	p, deleted, staged := c.newTransactor(), c.newGroup(), c.newGroup()
	classic, consumer := c.newGroup().classicMember(9, nil).alone(), c.newGroup().consumerMember(p.to.name).awaitPartitions(1)
	is(t, nil, classic.commit(9, classic.sender, p.to, 0, 1))
	is(t, nil, consumer.commit(9, consumer.sender, p.to, 0, 2))
	is(t, nil, deleted.commit(9, outsider(), p.to, 0, 3))
	is(t, nil, deleted.remove())
	is(t, nil, p.stage(5, staged, outsider(), 4))

	for _, lose := range []bool{false, true} {
		require.NoError(t, node.Close())
		if lose {
			require.NoError(t, os.RemoveAll(filepath.Join(dir, "coordinators")))
		}
		node.start()
		c = node.dial()
		p.client = c
		for _, g := range []*testGroup{&classic.testGroup, &consumer.testGroup, &deleted, &staged} {
			*g = c.group(g.name)
		}
		is(t, nil, classic.heartbeat())
		require.Equal(t, classic.id, classic.sync())
		epoch := consumer.generation
		require.Equal(t, 1, consumer.beat())
		require.Equal(t, epoch, consumer.generation)
		require.Equal(t, []int64{1, 2, -1}, []int64{classic.offset(p.to, 0), consumer.offset(p.to, 0), deleted.offset(p.to, 0)})
		require.Zero(t, deleted.listing(nil, nil))
		is(t, kerr.UnstableOffsetCommit, staged.stableOffset(p.to).ErrorCode)
	}
	is(t, nil, p.finish(5, true))
	staged.requireSettlesAt(p.to, 4)
}
