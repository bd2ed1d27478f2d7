package group

import (
	"time"

	"firn/internal/config"
	"firn/meta/ledger"
)

// group is the state of a group under one of the two protocols. Its methods have
// no I/O and no clock: they read and write a step.
type group interface {
	summary() Summary
	// idle reports whether the group has no members and expects none.
	idle() bool
	// bytes estimates the memory that the group holds.
	bytes() int
	// expire acts on the deadlines that have passed, and asks to be woken for the rest.
	expire(*step)
	// abandon fails the requests that are waiting.
	abandon(*step, error)
	// dismiss removes members, and sets the refusal of each that it cannot.
	dismiss(st *step, leavers []Identity, refusals []error)
	// admit checks the sender of a commit.
	admit(*step, *Commit) error
	// reads returns a test of whether a member may be consuming a topic.
	reads(*topics) func(topic string) bool
	// tombstones remove the records of a group without members.
	tombstones() []ledger.Record
}

// step is one decision on a group: what it may know, and what it wants done.
type step struct {
	id     string
	now    time.Time
	config *config.Groups
	topics *topics
	room   room
	// group is nil if there is none. A decision may replace it.
	group group

	records []ledger.Record
	answers []answer
	// resized means that the group's bytes may have changed.
	resized bool
	// wake is the earliest deadline that the step has set or looked at.
	wake time.Time
}

// decision makes a step. What it has done stands even if it returns an error.
type decision func(*step) error

// waiter receives the one reply to a join or a sync.
type waiter chan reply

type reply struct {
	Generation
	assignment []byte
	err        error
	// end is the offset that must be committed before the client hears of the reply.
	end int64
}

type answer struct {
	to waiter
	reply
}

func (st *step) write(key, value []byte) {
	st.records, st.resized = append(st.records, ledger.Record{Key: key, Value: value}), true
}

// answer replies to the request that waits in a slot, if any does, and empties the slot.
func (st *step) answer(slot *waiter, r reply) {
	if *slot != nil {
		st.answers = append(st.answers, answer{*slot, r})
		*slot = nil
	}
}

// after returns a deadline, for which the group will be woken.
func (st *step) after(d time.Duration) time.Time {
	deadline := st.now.Add(d)
	st.wakeBy(deadline)
	return deadline
}

// passed reports whether a deadline has passed. If not, the group will be woken for it.
func (st *step) passed(deadline time.Time) bool {
	if st.now.Before(deadline) {
		st.wakeBy(deadline)
		return false
	}
	return true
}

func (st *step) wakeBy(deadline time.Time) {
	if st.wake.IsZero() || deadline.Before(st.wake) {
		st.wake = deadline
	}
}

// found puts a new group in the place of an empty one, or of none. The offsets stay.
func (st *step) found(g group) {
	if st.group != nil {
		st.records = append(st.records, st.group.tombstones()...)
	}
	st.group = g
}

func millis(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }
