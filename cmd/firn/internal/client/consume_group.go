package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// commitInterval bounds what is printed again after the command is killed.
const commitInterval = time.Second

// ErrNotCommitted is in the error of a Consume that could not commit all that it emitted.
var ErrNotCommitted = errors.New("the last records were printed but not committed, so the group will get them again")

// membership returns the options of a member that fits in with the group as it is.
func (r *reading) membership(ctx context.Context) ([]kgo.Opt, error) {
	group, err := r.group(ctx, r.Group)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	opts := []kgo.Opt{
		kgo.ConsumerGroup(r.Group), kgo.ConsumeTopics(r.Topic), kgo.AdjustFetchOffsetsFn(r.begin),
		// Records are marked once they are printed, and no partition is given up in between.
		kgo.AutoCommitMarks(), kgo.AutoCommitInterval(commitInterval), kgo.BlockRebalanceOnPoll(),
	}
	if group.Protocol == consumerProtocol {
		return append(opts, kgo.ServerSideBalancer()), nil
	}
	return append(opts, kgo.Balancers(kgo.RangeBalancer(), kgo.RoundRobinBalancer(), kgo.StickyBalancer(), kgo.CooperativeStickyBalancer())), nil
}

// begin is given the committed offsets of newly assigned partitions, and fills in those that are missing.
func (r *reading) begin(_ context.Context, assigned map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	for partition, offset := range assigned[r.Topic] {
		at := offset.EpochOffset().Offset
		if at < 0 {
			at = r.firsts[partition] // 0 if it has been added since
			assigned[r.Topic][partition] = kgo.NewOffset().At(at)
		}
		if !r.StopAtEnd {
			r.progress.expect(partition, at, 0, false)
		} else if !r.progress.seek(partition, at) {
			delete(assigned[r.Topic], partition)
		}
	}
	return assigned, nil
}

// leaveToOthers finishes the partitions that other members hold, once the group has settled with this one in it.
func (r *reading) leaveToOthers(ctx context.Context) error {
	self, _ := r.consumer.GroupMetadata()
	group, err := r.group(ctx, r.Group)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	if group.State != "Stable" || !slices.ContainsFunc(group.Members, func(m Member) bool { return m.ID == self }) {
		return nil
	}
	for partition, s := range r.progress.unfinished() {
		if owner := group.owner(r.Topic, partition); owner != "" && owner != self {
			r.progress.seek(partition, s.end)
		}
	}
	return nil
}

// commit also runs after a signal has ended the read.
func (r *reading) commit(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), retryTimeout)
	defer cancel()
	for {
		err := r.consumer.CommitMarkedOffsets(ctx)
		if err == nil {
			return nil
		} else if !errors.Is(err, kerr.RebalanceInProgress) {
			return fmt.Errorf("group %q: %w: %w", r.Group, ErrNotCommitted, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// sessionError returns nil for the failures after which the consumer joins again by itself.
func (r *reading) sessionError(err error) error {
	refusal, refused := errors.AsType[*kerr.Error](err)
	lost := []*kerr.Error{kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.FencedMemberEpoch, kerr.StaleMemberEpoch, kerr.RebalanceInProgress}
	if !refused || refusal.Retriable || slices.Contains(lost, refusal) {
		return nil
	}
	return groupError(r.Group, err)
}
