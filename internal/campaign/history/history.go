// Package history records what clients asked and were told, and finds what a
// correct cluster could not have said. It knows nothing of Firn.
package history

import (
	"fmt"
	"slices"
	"sync"
)

// Partition names one.
type Partition struct {
	Topic  string
	Number int32
}

func (p Partition) String() string { return fmt.Sprint(p.Topic, "-", p.Number) }

// ID tells a record from all others. A writer's numbers rise.
type ID struct {
	Writer string
	Number int
}

func (id ID) String() string { return fmt.Sprint(id.Writer, "#", id.Number) }

// Unacknowledged is the offset of a write that has had no answer, and may have happened or not.
const Unacknowledged = -1

// Write is a record that was handed to a producer.
type Write struct {
	ID
	Partition Partition
	// Key is empty unless the topic is compacted. All writes of a key come from one writer.
	Key     string
	Deletes bool
	// Txn is nil outside transactions.
	Txn    *Txn
	Offset int64
}

// Txn is a transaction. Unless its producer has asked to commit it, it must not take effect.
type Txn struct {
	Name string
	// asked is the moment of the request to commit, or 0.
	asked     int
	confirmed bool
}

// Record is what a read_committed reader was given.
type Record struct {
	ID
	Offset int64
	moment int
}

// Run is what one reader got from a partition without seeking.
type Run struct {
	Reader    string
	Partition Partition
	From      int64
	Records   []Record
}

// Commit is one attempt to store a group's offset.
type Commit struct {
	Group     string
	Offset    int64
	Txn       *Txn
	confirmed bool
}

// History is safe for concurrent use. Its zero value is empty.
type History struct {
	mu        sync.Mutex
	moment    int
	writes    []*Write
	runs      []*Run
	commits   []*Commit
	witnessed []Anomaly
}

func (h *History) record(event func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.moment++
	event()
}

// Send comes before a record is produced. The result is for its acknowledgement.
func (h *History) Send(w Write) (acknowledge func(offset int64)) {
	w.Offset = Unacknowledged
	h.record(func() { h.writes = append(h.writes, &w) })
	return func(offset int64) { h.record(func() { w.Offset = offset }) }
}

// Commit comes before an offset is sent. The result is for the news that it is stored.
func (h *History) Commit(c Commit) (confirm func()) {
	h.record(func() { h.commits = append(h.commits, &c) })
	return func() { h.record(func() { c.confirmed = true }) }
}

// End comes before the request to commit a transaction. The result is for its success.
func (h *History) End(t *Txn) (confirm func()) {
	h.record(func() { t.asked = h.moment })
	return func() { h.record(func() { t.confirmed = true }) }
}

// Seek begins a run. The result is for each record that the reader then gets.
func (h *History) Seek(reader string, p Partition, from int64) (read func(ID, int64)) {
	run := &Run{Reader: reader, Partition: p, From: from}
	h.record(func() { h.runs = append(h.runs, run) })
	return func(id ID, offset int64) {
		h.record(func() { run.Records = append(run.Records, Record{id, offset, h.moment}) })
	}
}

// Witness notes an anomaly that needs no analysis.
func (h *History) Witness(kind Kind, format string, args ...any) {
	h.record(func() { h.witnessed = append(h.witnessed, Anomaly{kind, fmt.Sprintf(format, args...)}) })
}

// Groups returns those that an offset was sent for.
func (h *History) Groups() (groups []string) {
	h.record(func() {
		for _, c := range h.commits {
			groups = append(groups, c.Group)
		}
	})
	slices.Sort(groups)
	return slices.Compact(groups)
}

// Size counts the acknowledged writes and the records that were read.
func (h *History) Size() (writes, reads int) {
	h.record(func() {
		for _, w := range h.writes {
			if w.Offset != Unacknowledged {
				writes++
			}
		}
		for _, run := range h.runs {
			reads += len(run.Records)
		}
	})
	return writes, reads
}
