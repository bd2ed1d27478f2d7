package history

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var plain, ledger, table = Partition{"plain", 0}, Partition{"ledger", 0}, Partition{"table", 0}

// story is a correct history with some of everything, and its end.
type story struct {
	*History
	State
}

func at(offset int64, writer string, number int) Record {
	return Record{ID: ID{writer, number}, Offset: offset}
}

func (s story) poll(p Partition, from int64, records ...Record) {
	read := s.Seek("reader", p, from)
	for _, r := range records {
		read(r.ID, r.Offset)
	}
}

func (s story) drop(p Partition, i int) { s.Logs[p] = slices.Delete(s.Logs[p], i, i+1) }

func newStory() story {
	s := story{&History{}, State{Offsets: map[string]int64{"group": 2, "good": 1}, Logs: map[Partition][]Record{
		plain:  {at(0, "p", 0), at(1, "p", 1), at(2, "p", 2), at(3, "p", 3)},
		ledger: {at(0, "t", 0), at(1, "t", 1), at(5, "t", 3), at(6, "t", 4)},
		table:  {at(1, "k", 1)},
	}}}
	for n := range 5 {
		if acknowledge := s.Send(Write{ID: ID{"p", n}, Partition: plain}); n < 3 {
			acknowledge(int64(n))
		}
	}
	good, aborted, unanswered := &Txn{Name: "good"}, &Txn{Name: "aborted"}, &Txn{Name: "unanswered"}
	for n, txn := range []*Txn{good, good, aborted, unanswered, unanswered} {
		s.Send(Write{ID: ID{"t", n}, Partition: ledger, Txn: txn})([]int64{0, 1, 3, 5, 6}[n])
	}
	s.Commit(Commit{Group: "good", Offset: 1, Txn: good})()
	s.Commit(Commit{Group: "aborted", Offset: 1, Txn: aborted})()
	s.End(good)()
	s.End(unanswered)
	for n, key := range []string{"kept", "kept", "deleted", "deleted"} {
		s.Send(Write{ID: ID{"k", n}, Partition: table, Key: key, Deletes: n == 3})(int64(n))
	}
	s.Commit(Commit{Group: "group", Offset: 1})()
	s.Commit(Commit{Group: "group", Offset: 2})()
	s.Commit(Commit{Group: "group", Offset: 3})
	s.poll(plain, 1, s.Logs[plain][1:3]...)
	s.poll(ledger, 0, s.Logs[ledger][:2]...)
	s.poll(table, 0, at(0, "k", 0), at(1, "k", 1))
	return s
}

func TestTheCheckerNamesEachKindOfAnomalyAndNoOther(t *testing.T) {
	for name, c := range map[string]struct {
		want  Kind
		twist func(story)
	}{
		"nothing is wrong":                    {"", func(story) {}},
		"an unanswered write is absent":       {"", func(s story) { s.drop(plain, 3) }},
		"an unanswered commit has arrived":    {"", func(s story) { s.Offsets["group"] = 3 }},
		"an unanswered transaction is absent": {"", func(s story) { s.Logs[ledger] = s.Logs[ledger][:2] }},

		"an acknowledged write is gone": {LostWrite, func(s story) { s.drop(plain, 0) }},
		"a write that was read is gone": {LostWrite, func(s story) { s.poll(plain, 4, at(4, "p", 4)) }},
		"a key has an older value":      {LostWrite, func(s story) { s.Logs[table][0] = at(0, "k", 0) }},
		"a key is gone":                 {LostWrite, func(s story) { s.drop(table, 0) }},
		"a retry is stored again":       {Duplicate, func(s story) { s.Logs[plain] = append(s.Logs[plain], at(4, "p", 3)) }},
		"an offset is given out twice":  {Conflict, func(s story) { s.Send(Write{ID: ID{"q", 0}, Partition: plain, Txn: &Txn{}})(0) }},
		"two writes change places":      {Reordering, func(s story) { s.Logs[plain] = append(s.Logs[plain][:3], at(3, "p", 4), at(4, "p", 3)) }},
		"a record is in another log":    {Phantom, func(s story) { s.poll(table, 4, at(4, "p", 4)) }},
		"a poll passes over a record":   {SkippedPoll, func(s story) { s.poll(plain, 0, at(0, "p", 0), at(2, "p", 2)) }},
		"a poll begins too late":        {SkippedPoll, func(s story) { s.poll(plain, 0, at(1, "p", 1)) }},
		"a poll goes back":              {RewoundPoll, func(s story) { s.poll(plain, 0, at(0, "p", 0), at(0, "p", 0)) }},
		"an aborted record is shown": {AbortedRead, func(s story) {
			s.Logs[ledger], s.Offsets["aborted"] = slices.Insert(s.Logs[ledger], 2, at(3, "t", 2)), 1
		}},
		"a record is shown too soon": {UncommittedRead, func(s story) {
			txn := &Txn{Name: "open"}
			s.Send(Write{ID: ID{"t", 5}, Partition: ledger, Txn: txn})(8)
			s.poll(ledger, 8, at(8, "t", 5))
			s.End(txn)()
			s.Logs[ledger] = append(s.Logs[ledger], at(8, "t", 5))
		}},
		"half a transaction is there":      {TornTransaction, func(s story) { s.drop(ledger, 3) }},
		"an aborted offset is there":       {TornTransaction, func(s story) { s.Offsets["aborted"] = 1 }},
		"a group has an older offset":      {LostCommit, func(s story) { s.Offsets["group"] = 1 }},
		"a group has no offset":            {LostCommit, func(s story) { delete(s.Offsets, "group") }},
		"a tombstone goes and a value not": {ReturnedKey, func(s story) { s.Logs[table] = append(s.Logs[table], at(2, "k", 2)) }},
		"the cluster stands still":         {NoProgress, func(s story) { s.Witness(NoProgress, "no write succeeds") }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			c.twist(s)
			found := s.Check(s.State)
			require.Equal(t, c.want == "", len(found) == 0, "%v", found)
			for _, a := range found {
				require.Equal(t, c.want, a.Kind, a.Detail)
			}
		})
	}
}
