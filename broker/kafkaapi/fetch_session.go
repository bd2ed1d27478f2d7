package kafkaapi

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// The two session epochs that ask for a full fetch.
	epochNewSession = 0
	epochNoSession  = -1

	// sessionStaleAfter is how long a session must be unused before a new one may take its place.
	sessionStaleAfter = 2 * time.Minute
	// maxSessionPartitions bounds the partitions of all sessions together.
	maxSessionPartitions = 250_000
	maxSessionName       = 249
)

// fetchSessions remembers what consumers fetch, so that they need only send what
// has changed (KIP-227). A consumer that gets no session sends full fetches.
type fetchSessions struct {
	slots int

	mu         sync.Mutex
	byID       map[int32]*fetchSession
	partitions int
}

// fetchSession is the partitions of a fetch. One with id 0 is not remembered.
type fetchSession struct {
	id, nextEpoch int32
	owner         string // the user who alone may use or end it
	byID          bool   // how its topics are named
	used          time.Time
	counted       int // its share of fetchSessions.partitions
	busy          bool

	// The fetch that made the session busy owns the rest.
	incremental bool
	oversized   bool              // it names a topic that is too long to exist, and is not kept
	partitions  []*fetchPartition // the one that was served longest ago first
	index       map[partitionRef]*fetchPartition
}

type partitionRef struct {
	topic     topicRef
	partition int32
}

// fetchPartition is what a consumer wants of a partition, and what it was last told.
type fetchPartition struct {
	kmsg.FetchRequestTopicPartition
	topic  topicRef
	told   [3]int64
	served bool
}

// note records a reply, and reports whether the consumer needs it.
func (p *fetchPartition) note(reply kmsg.FetchResponseTopicPartition, hasRecords bool) bool {
	before := p.told
	p.told, p.served = [3]int64{reply.HighWatermark, reply.LastStableOffset, reply.LogStartOffset}, hasRecords
	return hasRecords || p.told != before || reply.ErrorCode != 0 || reply.DivergingEpoch.EndOffset >= 0 || reply.PreferredReadReplica >= 0
}

func newFetchSessions(slots int) *fetchSessions {
	return &fetchSessions{slots: slots, byID: map[int32]*fetchSession{}}
}

// open returns the session of a request with the request applied. It must be closed.
func (ss *fetchSessions) open(req *kmsg.FetchRequest, user string, now time.Time) (*fetchSession, error) {
	byID := req.Version >= 13
	if req.SessionEpoch != epochNewSession && req.SessionEpoch != epochNoSession {
		s, err := ss.resume(req, user, byID, now)
		if err == nil {
			s.incremental = true
			s.apply(req)
		}
		return s, err
	}
	s := &fetchSession{nextEpoch: 1, owner: user, byID: byID, used: now, busy: true, index: map[partitionRef]*fetchPartition{}}
	s.apply(req)

	ss.mu.Lock()
	defer ss.mu.Unlock()
	if old := ss.byID[req.SessionID]; old != nil && old.owner == user {
		ss.remove(old.id)
	}
	if req.SessionEpoch == epochNewSession && len(s.partitions) > 0 && ss.makeRoom(len(s.partitions), now) {
		for s.id == 0 || ss.byID[s.id] != nil {
			s.id = rand.Int32()
		}
		ss.byID[s.id] = s
	}
	return s, nil
}

func (ss *fetchSessions) resume(req *kmsg.FetchRequest, user string, byID bool, now time.Time) (*fetchSession, error) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.byID[req.SessionID]
	switch {
	case s == nil || s.owner != user:
		return nil, kerr.FetchSessionIDNotFound
	case s.busy || s.nextEpoch != req.SessionEpoch:
		return nil, kerr.InvalidFetchSessionEpoch
	case s.byID != byID:
		return nil, kerr.FetchSessionTopicIDError
	}
	s.nextEpoch, s.used, s.busy = s.nextEpoch%math.MaxInt32+1, now, true
	return s, nil
}

// close ends a fetch. The partitions that it served go to the back, so that none starves.
func (ss *fetchSessions) close(s *fetchSession) {
	if s.id == 0 {
		return
	}
	var served []*fetchPartition
	s.partitions = slices.DeleteFunc(s.partitions, func(p *fetchPartition) bool {
		if p.served {
			served = append(served, p)
		}
		return p.served
	})
	s.partitions = append(s.partitions, served...)

	ss.mu.Lock()
	defer ss.mu.Unlock()
	if s.busy = false; ss.byID[s.id] != s {
		return
	}
	ss.partitions += len(s.partitions) - s.counted
	if s.counted = len(s.partitions); s.counted == 0 || s.oversized || ss.partitions > maxSessionPartitions {
		ss.remove(s.id)
	}
}

func (ss *fetchSessions) makeRoom(partitions int, now time.Time) bool {
	full := func() bool { return len(ss.byID) >= ss.slots || ss.partitions+partitions > maxSessionPartitions }
	for id, s := range ss.byID {
		if !full() {
			break
		}
		if !s.busy && now.Sub(s.used) > sessionStaleAfter {
			ss.remove(id)
		}
	}
	return !full()
}

func (ss *fetchSessions) remove(id int32) {
	if s := ss.byID[id]; s != nil {
		ss.partitions -= s.counted
		delete(ss.byID, id)
	}
}

func (s *fetchSession) apply(req *kmsg.FetchRequest) {
	for _, t := range req.Topics {
		topic := topicRef{t.Topic, t.TopicID, s.byID}
		s.oversized = s.oversized || len(t.Topic) > maxSessionName
		for _, asked := range t.Partitions {
			p := s.index[partitionRef{topic, asked.Partition}]
			if p == nil {
				p = &fetchPartition{topic: topic, told: [3]int64{-1, -1, -1}}
				s.index[partitionRef{topic, asked.Partition}], s.partitions = p, append(s.partitions, p)
			}
			p.FetchRequestTopicPartition = asked
			p.UnknownTags = kmsg.Tags{} // they would keep the whole request in memory
		}
	}
	if !s.incremental || len(req.ForgottenTopics) == 0 {
		return
	}
	for _, t := range req.ForgottenTopics {
		for _, partition := range t.Partitions {
			delete(s.index, partitionRef{topicRef{t.Topic, t.TopicID, s.byID}, partition})
		}
	}
	s.partitions = slices.DeleteFunc(s.partitions, func(p *fetchPartition) bool { return s.index[partitionRef{p.topic, p.Partition}] == nil })
}
