package client

import "github.com/twmb/franz-go/pkg/kgo"

// anyPartition marks a record that leaves the choice to the partitioner.
const anyPartition = -1

// chosenOrAsJava keeps the partition that a record names. Otherwise it is a partitioner
// that hashes keys by murmur2, and spreads records without one a batch at a time.
type chosenOrAsJava struct{ kgo.Partitioner }

func (p chosenOrAsJava) ForTopic(topic string) kgo.TopicPartitioner {
	return topicPartitioner{p.Partitioner.ForTopic(topic)}
}

type topicPartitioner struct{ kgo.TopicPartitioner }

func (p topicPartitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Partition != anyPartition || p.TopicPartitioner.RequiresConsistency(r)
}

func (p topicPartitioner) Partition(r *kgo.Record, n int) int {
	if r.Partition != anyPartition {
		return int(r.Partition)
	}
	return p.TopicPartitioner.Partition(r, n)
}

func (p topicPartitioner) OnNewBatch() {
	p.TopicPartitioner.(kgo.TopicPartitionerOnNewBatch).OnNewBatch()
}
