package meta

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/hashicorp/raft"

	"firn/internal/envelope"
	"firn/meta/internal/kv"
)

// command is an entry of the Raft log: a change, or the news of a publication.
type command struct {
	// After is the index of the view that the change was decided on. If another
	// change came between, the decision is void.
	After     uint64       `json:"after,omitempty"`
	Change    Change       `json:"change,omitempty"`
	Published *Publication `json:"published,omitempty"`
}

// progress is stored last in every write. Its version is that of the whole database.
type progress struct {
	Applied   uint64      `json:"applied"`
	Changed   Position    `json:"changed"`
	Published Publication `json:"published"`
}

func commandFormat() envelope.Format  { return envelope.Format{Magic: "FIRNRAFT", Version: 1} }
func progressFormat() envelope.Format { return envelope.Format{Magic: "FIRNMETA", Version: 1} }

var (
	errOvertaken = errors.New("the metadata changed during the decision")
	errHalted    = errors.New("the metadata can no longer change on this node")
	errRestoring = fmt.Errorf("%w: this node is taking it over from a snapshot", ErrUnavailable)
)

// machine is the Raft state machine. It decides nothing: it stores edits and
// keeps the view in step, so every version of Firn applies a log alike.
type machine struct {
	db     *badger.DB
	logger *slog.Logger
	view   atomic.Pointer[View]

	// failure is set once an entry could not be applied.
	failure atomic.Pointer[error]

	// readers keeps a restore, which empties the database, apart from all reads. It comes before mu.
	readers sync.RWMutex
	partial bool // a restore has failed halfway

	mu      sync.Mutex // held while the database is between two entries
	applied uint64
	changed chan struct{} // closed when the view is replaced
}

// load reads the view from the database.
func (m *machine) load(db *badger.DB) error {
	txn := db.NewTransaction(false)
	defer txn.Discard()
	p, err := readProgress(txn)
	if err != nil {
		return err
	}
	d := NewView().draft()
	d.Position, d.Published = p.Changed, p.Published
	for _, prefix := range []string{keyCluster, prefixBroker, prefixDefaults, prefixTopic, prefixPartition, prefixUser, prefixACL, prefixQuota} {
		for pair, err := range kv.Scan(txn, prefix, "") {
			if err == nil {
				err = d.apply(Edit{Key: string(pair.Key), Value: pair.Value})
			}
			if err != nil {
				return err
			}
		}
	}
	m.db, m.applied = db, p.Applied
	m.show(d.View)
	return nil
}

func readProgress(txn *badger.Txn) (p progress, err error) {
	data, err := kv.Get(txn, keyProgress)
	if err != nil || data == nil {
		return p, err
	}
	return p, progressFormat().UnwrapJSON(data, &p)
}

func (m *machine) show(v *View) {
	m.view.Store(v)
	if m.changed != nil {
		close(m.changed)
	}
	m.changed = make(chan struct{})
}

// Apply returns an error, or nil if the entry took effect.
func (m *machine) Apply(entry *raft.Log) any {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.halted(); err != nil || entry.Index <= m.applied {
		return err
	}
	err := m.apply(entry)
	if err != nil && !errors.Is(err, errOvertaken) {
		err = fmt.Errorf("%w: applying entry %d: %w", errHalted, entry.Index, err)
		m.failure.Store(new(err))
		m.logger.Error("check the disk and restart the broker", "err", err)
	}
	return err
}

func (m *machine) apply(entry *raft.Log) error {
	var c command
	if err := commandFormat().UnwrapJSON(entry.Data, &c); err != nil {
		return err
	}
	next := new(*m.view.Load())
	if c.Published != nil {
		next.Published = *c.Published
	} else if c.After != next.Index {
		return errOvertaken
	} else {
		var err error
		if next, err = next.With(Position{entry.Term, entry.Index}, c.Change); err != nil {
			return err
		}
	}

	batch := kv.NewBatch(m.db)
	for i, edit := range c.Change {
		if edit.Value != nil {
			batch.Set(edit.Key, edit.Value)
		} else {
			batch.DeleteRange(edit.Key, edit.Through)
		}
		line, err := json.Marshal(edit)
		batch.Fail(err)
		batch.Set(fmt.Sprintf("%s%09d", outboxPrefix(next.Position), i), line)
	}
	if c.Published != nil {
		batch.DeleteRange(prefixOutbox, outboxPrefix(Position{Index: c.Published.Index + 1}))
	}
	batch.Set(keyProgress, progressFormat().WrapJSON(progress{entry.Index, next.Position, next.Published}))
	if err := batch.Commit(); err != nil {
		return err
	}
	m.applied = entry.Index
	m.show(next)
	return nil
}

func (m *machine) halted() error {
	if err := m.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func outboxPrefix(at Position) string {
	return fmt.Sprintf("%s%020d/%d/", prefixOutbox, at.Index, at.Term)
}

// reading is a transaction that holds a restore back until it is closed.
type reading struct {
	*badger.Txn
	readers *sync.RWMutex
}

func (r reading) close() {
	r.Discard()
	r.readers.RUnlock()
}

// read does not wait for a restore, since the caller may be reading already.
func (m *machine) read() (reading, error) {
	if !m.readers.TryRLock() {
		return reading{}, errRestoring
	}
	if m.partial {
		m.readers.RUnlock()
		return reading{}, errRestoring
	}
	return reading{m.db.NewTransaction(false), &m.readers}, nil
}

// freeze is read between two entries.
func (m *machine) freeze() (reading, *View, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.halted(); err != nil {
		return reading{}, nil, err
	}
	r, err := m.read()
	return r, m.view.Load(), err
}
