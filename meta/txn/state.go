package txn

import (
	"cmp"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The phases of a transactional id.
const (
	empty          = kmsg.TransactionStateEmpty
	ongoing        = kmsg.TransactionStateOngoing
	prepareCommit  = kmsg.TransactionStatePrepareCommit
	prepareAbort   = kmsg.TransactionStatePrepareAbort
	completeCommit = kmsg.TransactionStateCompleteCommit
	completeAbort  = kmsg.TransactionStateCompleteAbort
)

const (
	none = -1
	// lastEpoch is the highest that a producer is given. The one after it is for its last markers.
	lastEpoch = math.MaxInt16 - 1
)

// Producer is an instance of a producer. Both fields are -1 for none.
type Producer struct {
	ID    int64
	Epoch int16
}

// Partition names a partition as the log's format does.
type Partition struct {
	Topic  string
	Number int32
}

func comparePartitions(a, b Partition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
}

// State is all that is known of a transactional id. Its methods decide what a
// request does: they return the next state or Kafka's error, and change nothing.
type State struct {
	Producer
	Phase      kmsg.TransactionState
	Partitions []Partition // sorted
	TimeoutMs  int32
	// Started and Updated are in Unix milliseconds. Started is -1 before the first transaction.
	Started, Updated int64

	// bumps means that the markers carry an epoch that the transaction's records do not.
	bumps bool
	// When epochs run out, the producer moves from previousID to ID to nextID.
	previousID, nextID int64
	// resumable is the epoch before this one, if its holder may ask for this one.
	resumable int16
}

// freshID returns a producer id that has never been used.
type freshID func() (int64, error)

func newState(id int64, timeoutMs int32) State {
	return State{Producer: Producer{ID: id}, TimeoutMs: timeoutMs, Started: none, previousID: none, nextID: none, resumable: none}
}

func (s State) ending() bool { return s.Phase == prepareCommit || s.Phase == prepareAbort }

func (s State) open() bool { return s.Phase == ongoing || s.ending() }

func (s State) has(p Partition) bool {
	_, found := slices.BinarySearchFunc(s.Partitions, p, comparePartitions)
	return found
}

// follows reports whether the state's producer is p's direct successor.
func (s State) follows(p Producer) bool {
	return p.ID == s.ID && p.Epoch == s.Epoch-1 || p.ID == s.previousID && p.Epoch == lastEpoch && s.Epoch == 0
}

// init gives the id to a new instance or, if holder is set, a new epoch to that
// one (KIP-360). A transaction that is open is aborted first, and then init must
// be asked again.
func (s State) init(holder Producer, timeoutMs int32, fresh freshID) (State, error) {
	resumes := holder.ID != none
	retried := resumes && s.follows(holder) && holder.Epoch == s.resumable
	switch {
	case resumes && holder != s.Producer && !retried:
		return s, kerr.ProducerFenced
	case s.ending():
		return s, kerr.ConcurrentTransactions
	case s.Phase == ongoing && retried:
		return s, kerr.ProducerFenced // the new epoch has reached its holder, so this is an old copy of the request
	case s.Phase == ongoing:
		return s.abort(resumes, fresh)
	case !retried && s.Epoch >= lastEpoch:
		id, err := fresh()
		if err != nil {
			return s, err
		}
		s.previousID, s.Producer = s.ID, Producer{ID: id}
	case !retried:
		s.Epoch++
	}
	s.Phase, s.TimeoutMs, s.Started, s.resumable = empty, timeoutMs, none, holder.Epoch
	return s, nil
}

// abort ends the open transaction without its producer, and so fences it.
func (s State) abort(mayResume bool, fresh freshID) (State, error) {
	next, err := s.prepare(false, true, fresh)
	if mayResume {
		next.resumable = s.Epoch
	}
	return next, err
}

func (s State) check(p Producer) error {
	switch {
	case p.ID != s.ID:
		return kerr.InvalidProducerIDMapping
	case p.Epoch != s.Epoch:
		return kerr.ProducerFenced
	case s.ending():
		return kerr.ConcurrentTransactions
	}
	return nil
}

// verify refuses partitions of which any is not in the open transaction.
func (s State) verify(p Producer, partitions []Partition) error {
	err := s.check(p)
	if err == nil && slices.ContainsFunc(partitions, func(p Partition) bool { return !s.has(p) }) {
		return kerr.TransactionAbortable
	}
	return err
}

// add puts partitions in the open transaction, opening one if there is none.
func (s State) add(p Producer, partitions []Partition, now int64) (State, error) {
	if err := s.check(p); err != nil {
		return s, err
	}
	if s.Phase != ongoing {
		s.Phase, s.Started = ongoing, now
	}
	s.Partitions = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(s.Partitions, partitions)), comparePartitions))
	return s, nil
}

// end decides the open transaction. With bump each transaction has an epoch of
// its own (KIP-890), so a request that is repeated shows by its epoch.
func (s State) end(p Producer, commit, bump bool, fresh freshID) (State, error) {
	repeated := bump && s.follows(p)
	committing := s.Phase == prepareCommit || s.Phase == completeCommit
	switch {
	case p.ID != s.ID && !repeated:
		return s, kerr.InvalidProducerIDMapping
	case p != s.Producer && !repeated, repeated && (s.Phase == ongoing || s.Phase == empty):
		return s, kerr.ProducerFenced
	case bump && !repeated && s.ending():
		return s, kerr.ConcurrentTransactions
	case s.Phase == ongoing:
		return s.prepare(commit, bump, fresh)
	case bump && !repeated && !commit:
		// The producer cannot know whether a write of its own opened a transaction.
		s.Started = s.Updated
		return s.prepare(false, true, fresh)
	case s.Phase == empty, bump && !repeated, commit != committing:
		return s, kerr.InvalidTxnState
	case s.ending():
		return s, kerr.ConcurrentTransactions
	}
	return s, nil
}

func (s State) prepare(commit, bump bool, fresh freshID) (_ State, err error) {
	if s.Phase, s.bumps, s.resumable = prepareAbort, bump, none; commit {
		s.Phase = prepareCommit
	}
	if bump {
		if s.Epoch++; s.Epoch > lastEpoch {
			s.nextID, err = fresh()
		}
	}
	return s, err
}

// complete follows the writing of the markers.
func (s State) complete() State {
	if s.Phase == prepareCommit {
		s.Phase = completeCommit
	} else {
		s.Phase = completeAbort
	}
	if s.nextID != none {
		s.previousID, s.Producer, s.nextID = s.ID, s.successor(), none
	}
	s.Partitions = nil
	return s
}

// successor is the producer of the next transaction.
func (s State) successor() Producer {
	if s.nextID != none {
		return Producer{ID: s.nextID}
	}
	return s.Producer
}
