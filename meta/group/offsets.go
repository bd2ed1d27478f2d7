package group

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"firn/meta/ledger"
)

// maxCommitBytes bounds the memory for a commit's records, each of which repeats the group's id.
const maxCommitBytes = 16 << 20

// Partition is a partition by the name of its topic.
type Partition struct {
	Topic  string
	Number int32
}

// Offset is a group's position in a partition.
type Offset struct {
	Partition
	TopicID     uuid.UUID
	Offset      int64
	LeaderEpoch int32
	Metadata    string
}

// Commit is a set of offsets, of which all are stored or none.
type Commit struct {
	Identity
	// Generation is a member's generation or epoch, and negative from anyone else.
	Generation int32
	// KnowsEpochs means that the request's version is fit for the consumer protocol.
	KnowsEpochs bool
	// Transaction is set if the offsets are to take effect only when it commits.
	Transaction *ledger.Transaction
	Offsets     []Offset
}

func (c *Commit) anonymous() bool { return c.Generation < 0 && c.MemberID == "" && c.InstanceID == nil }

// CheckMetadata refuses the metadata that may not be part of a Commit.
func (c *Coordinator) CheckMetadata(metadata string) error {
	if len(metadata) > c.Config.MaxMetadataBytes {
		return kerr.OffsetMetadataTooLarge
	}
	return nil
}

// Commit appends offsets, and returns a function that waits for the outcome.
// Commits that are begun before any is waited for share a sync.
func (c *Coordinator) Commit(ctx context.Context, id string, commit Commit) (wait func() error) {
	find := c.shardOf
	if commit.Transaction != nil {
		find = c.shardOfNamed
	}
	s, err := find(ctx, id)
	if err != nil {
		return func() error { return err }
	}
	write := ledger.Appender(s.log.Append)
	if commit.Transaction != nil {
		if write, err = s.log.Enlist(ctx, *commit.Transaction); err != nil {
			return func() error { return err }
		}
	}
	var offsetsEnd int64
	stateEnd, err := s.with(ctx, id, func(t *turn) (err error) {
		offsetsEnd, err = t.commit(&commit, write)
		return err
	})
	if errors.Is(err, kerr.MessageTooLarge) {
		err = fmt.Errorf("%w: the offsets do not fit one batch", kerr.InvalidCommitOffsetSize)
	}
	return func() error { return s.await(ctx, max(stateEnd, offsetsEnd), err) }
}

// commit appends while it holds the group, so that no rebalance comes between the check and the write.
func (t *turn) commit(c *Commit, write ledger.Appender) (end int64, err error) {
	if t.group != nil {
		err = t.group.admit(&t.step, c)
	} else if c.Generation >= 0 {
		err = kerr.GroupIDNotFound
	}
	if err != nil || len(c.Offsets) == 0 {
		return 0, err
	}
	var records []ledger.Record
	size := 0
	for _, o := range c.Offsets {
		if err := t.CheckMetadata(o.Metadata); err != nil {
			return 0, err
		}
		r := o.record(t.id, t.now)
		if records, size = append(records, r), size+len(r.Key)+len(r.Value); size > maxCommitBytes {
			return 0, kerr.MessageTooLarge
		}
	}
	if t.group == nil { // a record of its own lets it be listed without a scan of the offsets
		if err := t.forGroup(); err != nil {
			return 0, err
		}
		g := newClassic(t.id, t.now)
		t.found(g)
		if g.settle(&t.step); t.flush() != nil {
			return 0, t.failure
		}
	}
	t.entry.used = t.now
	return write(records...)
}

// Fetch asks for a group's offsets.
type Fetch struct {
	// MemberID and Epoch are checked under the consumer protocol, unless they are nil and negative.
	MemberID *string
	Epoch    int32
	// All asks for every offset, in the place of those of Partitions.
	All        bool
	Partitions []Partition
	// Stable withholds the offsets that an open transaction may yet change (KIP-447).
	Stable bool
}

// Fetched is an offset, which is -1 if there is none or Err is set.
type Fetched struct {
	Offset
	Err error
}

// NoOffset is the answer for a partition in which a group has no position.
func NoOffset(p Partition, err error) Fetched {
	return Fetched{Offset{Partition: p, Offset: -1, LeaderEpoch: -1}, err}
}

// Fetch returns offsets in the order asked for or, if all are, topic by topic.
func (c *Coordinator) Fetch(ctx context.Context, id string, req Fetch) (fetched []Fetched, err error) {
	s, err := c.shardOf(ctx, id)
	if err == nil && (req.MemberID != nil || req.Epoch >= 0) {
		err = s.change(ctx, id, func(st *step) error {
			if g, ok := st.group.(*consumer); ok {
				return g.admitFetch(req.MemberID, req.Epoch)
			}
			return nil
		})
	}
	if err == nil {
		err = s.log.Confirm(ctx) // an old offset would have records processed again
	}
	if err != nil {
		return nil, err
	}
	err = s.log.Read(ctx, func(snapshot *ledger.Snapshot) (err error) {
		fetched, err = fetch(snapshot, c.currentTopics(), id, req)
		return err
	})
	if err != nil {
		return nil, err
	}
	return fetched, nil
}

func fetch(snapshot *ledger.Snapshot, known *topics, id string, req Fetch) (fetched []Fetched, err error) {
	add := func(f Fetched) {
		if req.Stable && snapshot.IsStaged(offsetKey(id, f.Partition)) {
			f.Offset.Offset, f.LeaderEpoch, f.Metadata, f.Err = -1, -1, "", kerr.UnstableOffsetCommit
		}
		fetched = append(fetched, f)
	}
	if req.All {
		err = scanOffsets(snapshot, groupKey(kindOffset, id), func(o storedOffset) error {
			if known.has(o.Topic, o.TopicID) {
				add(Fetched{Offset: o.Offset})
			}
			return nil
		})
		return fetched, err
	}
	for _, p := range req.Partitions {
		f, err := lookUp(snapshot, known, id, p)
		if err != nil {
			return nil, err
		}
		add(f)
	}
	return fetched, nil
}

func lookUp(snapshot *ledger.Snapshot, known *topics, id string, p Partition) (_ Fetched, err error) {
	t, exists := known.byName[p.Topic]
	if !exists {
		return NoOffset(p, nil), nil
	}
	r := ledger.Record{Key: offsetKey(id, p)}
	if r.Value, err = snapshot.Get(r.Key); r.Value == nil {
		return NoOffset(p, nil), err
	}
	o, err := decodeOffset(r)
	if o.TopicID != t.id {
		return NoOffset(p, nil), err
	}
	return Fetched{Offset: o.Offset}, nil
}

// DeleteOffsets removes a group's offsets in partitions, and returns why for those that stay.
func (c *Coordinator) DeleteOffsets(ctx context.Context, id string, asked []Partition) (refusals map[Partition]error, err error) {
	s, err := c.shardOfNamed(ctx, id)
	if err != nil {
		return nil, err
	}
	refusals = map[Partition]error{}
	return refusals, s.work(ctx, id, func(t *turn) error {
		if t.group == nil {
			return kerr.GroupIDNotFound
		}
		if g := t.group.summary(); g.State != stateEmpty && g.ProtocolType != consumerProtocolType {
			return kerr.NonEmptyGroup
		}
		reads := t.group.reads(t.topics)
		for _, p := range asked {
			switch _, repeated := refusals[p]; {
			case repeated:
			case p.Number < 0 || p.Number >= t.topics.byName[p.Topic].partitions:
				refusals[p] = kerr.UnknownTopicOrPartition
			case reads(p.Topic):
				refusals[p] = kerr.GroupSubscribedToTopic
			default:
				refusals[p] = t.remove(offsetKey(id, p))
			}
		}
		return nil
	})
}

// remove writes a tombstone, and keeps few of them in memory.
func (t *turn) remove(key []byte) error {
	if t.write(key, nil); len(t.records)*len(key) >= batchBytes {
		return t.flush()
	}
	return nil
}
