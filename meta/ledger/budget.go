package ledger

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
)

// Budget is a limit that the shards of one node share. A shard's part ends with its leadership.
// Asking for room reserves none, so requests at the same moment may together pass the limit.
type Budget struct {
	// Limit is 0 for none.
	Limit int64

	mu     sync.Mutex
	shares []*Share
}

// Share is what one shard holds of a budget.
type Share struct {
	budget *Budget
	term   context.Context
	held   atomic.Int64
	// counted is closed once the stored keys with the prefixes are part of held.
	counted  chan struct{}
	prefixes [][]byte
}

// Share gives a shard a part in a budget, and may be called only while its role is
// being made. The part begins as the Weight of the stored keys with any of the
// prefixes. They are counted while the shard already serves; later changes are the role's to Add.
func (s *Shard) Share(b *Budget, prefixes ...[]byte) *Share {
	share := &Share{budget: b, term: s.Context, counted: make(chan struct{}), prefixes: prefixes}
	if len(prefixes) == 0 {
		close(share.counted)
	} else {
		s.uncounted = append(s.uncounted, share)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.shares = append(slices.DeleteFunc(b.shares, (*Share).ended), share)
	return share
}

// Weight is what a key counts for. One that is very long counts several times, so that a count bounds bytes too.
func Weight(key []byte) int64 { return 1 + int64(len(key))>>10 }

func (s *Share) ended() bool { return s.term.Err() != nil }

// Add changes the part, whatever the limit.
func (s *Share) Add(amount int64) { s.held.Add(amount) }

// Fits reports whether the budget has room for an amount more.
func (s *Share) Fits(amount int64) bool {
	select {
	case <-s.counted:
	case <-s.term.Done():
	}
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, share := range b.shares {
		if !share.ended() {
			amount += share.held.Load()
		}
	}
	return b.Limit == 0 || amount <= b.Limit
}

// count reads no values.
func (s *Share) count(snapshot *Snapshot) {
	defer close(s.counted)
	for _, prefix := range s.prefixes {
		keys := snapshot.txn.NewIterator(badger.IteratorOptions{Prefix: append([]byte(snapshot.prefix), prefix...)})
		for keys.Rewind(); keys.Valid(); keys.Next() {
			s.Add(Weight(keys.Item().Key()[len(snapshot.prefix):]))
		}
		keys.Close()
	}
}
