package history

import (
	"fmt"
	"math"
	"slices"
	"sort"
)

// Kind is a way to break a promise.
type Kind string

// The kinds that Check finds.
const (
	LostWrite       Kind = "a lost write"
	Duplicate       Kind = "a duplicate"
	Conflict        Kind = "two values at one offset"
	Reordering      Kind = "a reordering"
	Phantom         Kind = "a record that nobody wrote"
	SkippedPoll     Kind = "a skipped poll"
	RewoundPoll     Kind = "a rewound poll"
	AbortedRead     Kind = "an aborted read"
	UncommittedRead Kind = "an uncommitted read"
	TornTransaction Kind = "a torn transaction"
	LostCommit      Kind = "a lost offset commit"
	ReturnedKey     Kind = "a deleted key that returned"
)

// The kinds that are witnessed.
const (
	NoProgress Kind = "no progress after healing"
	Crash      Kind = "a node that stopped by itself"
	BadAnswer  Kind = "a wrong answer"
)

// Anomaly is one broken promise.
type Anomaly struct {
	Kind   Kind
	Detail string
}

func (a Anomaly) String() string { return string(a.Kind) + ": " + a.Detail }

// State is what a cluster holds once every transaction has ended.
type State struct {
	// Logs are as a read_committed reader sees them. A partition that is not here is not checked.
	Logs map[Partition][]Record
	// Offsets are by group. Nil means that they are not checked.
	Offsets map[string]int64
}

type place struct {
	Partition
	offset int64
}

type key struct {
	Partition
	name string
}

type checker struct {
	*History
	State
	found   []Anomaly
	byID    map[ID]*Write
	offsets map[ID]int64 // wherever each was seen
	holders map[place]ID
	stored  map[ID]bool // in the state
	lasting map[Partition][]Record
	newest  map[key]*Write
}

// Check returns the anomalies of a history that ends in a state.
func (h *History) Check(s State) []Anomaly {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := checker{
		History: h, State: s, found: slices.Clone(h.witnessed), byID: map[ID]*Write{}, offsets: map[ID]int64{},
		holders: map[place]ID{}, stored: map[ID]bool{}, lasting: map[Partition][]Record{}, newest: map[key]*Write{},
	}
	for _, w := range h.writes {
		if c.byID[w.ID], c.newest[key{w.Partition, w.Key}] = w, w; w.Offset != Unacknowledged {
			c.locate(w.Partition, w.ID, w.Offset)
		}
	}
	for p, log := range s.Logs {
		c.checkLog(p, log)
	}
	for _, run := range h.runs {
		c.checkRun(run)
	}
	c.checkWrites()
	c.checkKeys()
	c.checkTransactions()
	c.checkCommits()
	return c.found
}

func (c *checker) report(kind Kind, format string, args ...any) {
	c.found = append(c.found, Anomaly{kind, fmt.Sprintf(format, args...)})
}

// locate requires that records and offsets pair off.
func (c *checker) locate(p Partition, id ID, offset int64) {
	if other, seen := c.offsets[id]; seen && other != offset {
		c.report(Duplicate, "%s is in %s at offset %d and at %d", id, p, other, offset)
	}
	if other, seen := c.holders[place{p, offset}]; seen && other != id {
		c.report(Conflict, "offset %d of %s holds both %s and %s", offset, p, other, id)
	}
	c.offsets[id], c.holders[place{p, offset}] = offset, id
}

// admit checks a record by itself, and returns its write if there is one.
func (c *checker) admit(reader string, p Partition, r Record) *Write {
	w := c.byID[r.ID]
	switch c.locate(p, r.ID, r.Offset); {
	case w == nil || w.Partition != p:
		c.report(Phantom, "%s got %s at offset %d of %s", reader, r.ID, r.Offset, p)
		return nil
	case w.Txn == nil:
	case w.Txn.asked == 0:
		c.report(AbortedRead, "%s got %s at offset %d of %s, though %s was never committed", reader, r.ID, r.Offset, p, w.Txn.Name)
	case w.Txn.asked > r.moment:
		c.report(UncommittedRead, "%s got %s at offset %d of %s while %s was open", reader, r.ID, r.Offset, p, w.Txn.Name)
	}
	return w
}

func (c *checker) checkLog(p Partition, log []Record) {
	latest := map[string]Record{}
	c.lasting[p] = nil
	for _, r := range log {
		r.moment = math.MaxInt
		if before, ok := latest[r.Writer]; ok && before.Number > r.Number {
			c.report(Reordering, "%s has %s at offset %d, after %s at %d", p, r.ID, r.Offset, before.ID, before.Offset)
		}
		if w := c.admit("the last reader", p, r); w != nil && (w.Key == "" || !w.Deletes && c.newest[key{p, w.Key}] == w) {
			c.lasting[p] = append(c.lasting[p], r)
		}
		latest[r.Writer], c.stored[r.ID] = r, true
	}
}

// checkRun holds a run against the records of the final log that no replica can have compacted away.
func (c *checker) checkRun(run *Run) {
	log, checked := c.lasting[run.Partition]
	next := run.From
	for _, r := range run.Records {
		if w := c.admit(run.Reader, run.Partition, r); checked && w != nil && w.Key == "" && !c.stored[r.ID] {
			c.report(LostWrite, "%s read %s at offset %d of %s, which no longer has it", run.Reader, r.ID, r.Offset, run.Partition)
		}
		due := sort.Search(len(log), func(i int) bool { return log[i].Offset >= next })
		if r.Offset < next {
			c.report(RewoundPoll, "%s was at offset %d of %s and got %d", run.Reader, next, run.Partition, r.Offset)
		} else if due < len(log) && log[due].Offset < r.Offset {
			c.report(SkippedPoll, "%s was at offset %d of %s and got %d, passing over %s at %d", run.Reader, next, run.Partition, r.Offset, log[due].ID, log[due].Offset)
		}
		next = r.Offset + 1
	}
}

func (c *checker) promised(w *Write) bool {
	_, checked := c.Logs[w.Partition]
	return checked && w.Offset != Unacknowledged && (w.Txn == nil || w.Txn.confirmed)
}

func (c *checker) checkWrites() {
	for _, w := range c.writes {
		if w.Key == "" && c.promised(w) && !c.stored[w.ID] {
			c.report(LostWrite, "%s was acknowledged at offset %d of %s, which no longer has it", w.ID, w.Offset, w.Partition)
		}
	}
}

// checkKeys requires that each key is as its last acknowledged write left it, or as a later one did.
func (c *checker) checkKeys() {
	type fate struct {
		promised, stored *Write
		mayBeGone        bool
	}
	fates := map[key]fate{}
	for _, w := range c.writes {
		f := fates[key{w.Partition, w.Key}]
		if c.promised(w) {
			f.promised, f.mayBeGone = w, false
		}
		if f.mayBeGone = f.mayBeGone || w.Deletes; c.stored[w.ID] {
			f.stored = w
		}
		fates[key{w.Partition, w.Key}] = f
	}
	for k, f := range fates {
		switch {
		case k.name == "" || f.promised == nil:
		case f.stored == nil && f.mayBeGone, f.stored != nil && f.stored.Number >= f.promised.Number:
		case f.promised.Deletes:
			c.report(ReturnedKey, "key %s of %s was deleted at offset %d, and has the value %s again", k.name, k.Partition, f.promised.Offset, f.stored.ID)
		default:
			c.report(LostWrite, "key %s of %s no longer has %s, which was acknowledged at offset %d", k.name, k.Partition, f.promised.ID, f.promised.Offset)
		}
	}
}

func (c *checker) checkTransactions() {
	present, absent := map[*Txn]string{}, map[*Txn]string{}
	side := map[bool]map[*Txn]string{true: present, false: absent}
	for _, w := range c.writes {
		if _, checked := c.Logs[w.Partition]; checked && w.Txn != nil {
			side[c.stored[w.ID]][w.Txn] = fmt.Sprint(w.ID, " in ", w.Partition)
		}
	}
	for _, commit := range c.commits {
		if offset, ok := c.Offsets[commit.Group]; c.Offsets != nil && commit.Txn != nil {
			side[ok && offset == commit.Offset][commit.Txn] = "the offset of " + commit.Group
		}
	}
	for txn, part := range present {
		if other, torn := absent[txn]; torn {
			c.report(TornTransaction, "of %s, %s is there and %s is not", txn.Name, part, other)
		}
	}
}

// checkCommits allows a group its last confirmed offset, or one without an answer, which may arrive at any time.
func (c *checker) checkCommits() {
	promised, possible := map[string]*Commit{}, map[string]bool{}
	for _, commit := range c.commits {
		offset, ok := c.Offsets[commit.Group]
		if commit.confirmed && (commit.Txn == nil || commit.Txn.confirmed) {
			promised[commit.Group] = commit
		} else if ok && offset == commit.Offset {
			possible[commit.Group] = true
		}
	}
	for group, commit := range promised {
		if offset, ok := c.Offsets[group]; c.Offsets != nil && !ok {
			c.report(LostCommit, "%s committed offset %d, and has none", group, commit.Offset)
		} else if ok && offset != commit.Offset && !possible[group] {
			c.report(LostCommit, "%s committed offset %d, and has %d", group, commit.Offset, offset)
		}
	}
}
