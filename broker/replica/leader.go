package replica

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/meta"
	"firn/meta/controller"
)

// watermarkDelay lets a new high watermark wait for records to travel with.
const watermarkDelay = 10 * time.Millisecond

// Why a leader ends a subscription that the follower is to open again at once.
var (
	errUnheard   = errors.New("the follower has to confirm its log afresh")
	errOvertaken = errors.New("compaction has overtaken the follower")
)

// feeder is the leader's end of a stream.
type feeder struct {
	*Manager
	*stream[*feed]
	feeds map[uint32]*feed // the reading goroutine's
}

// feed is a partition on its way to one follower.
type feed struct {
	request
	number uint32
	state  func() (meta.Partition, error)
	hot    *ingest.Partition
	// horizon is the partition's when the feed began.
	horizon          int64
	ended, confirmed atomic.Bool

	// delayed marks the feed once a watermark has waited long enough, and sets overdue.
	delayed *time.Timer
	overdue atomic.Bool

	// The sending goroutine owns the rest.
	next, told int64
	waiting    bool
}

func (m *Manager) serveFollower(ctx context.Context, conn net.Conn) {
	f := feeder{m, newStream[*feed](conn, m.Config.Cluster.ReplicaLag), map[uint32]*feed{}}
	err := f.run(ctx, f.receive, f.send)
	m.Log.Debug("a follower's stream has ended", "from", conn.RemoteAddr(), "err", err)
	for _, feed := range f.feeds {
		feed.end()
	}
}

func (f feeder) receive(m message) error {
	switch feed := f.feeds[m.subscription]; {
	case m.kind == kindFollow:
		var req request
		if err := json.Unmarshal(m.payload, &req); err != nil {
			return err
		}
		f.subscribe(m.subscription, req)
	case feed == nil:
	case m.kind == kindConfirm:
		feed.hot.Confirm(feed.Epoch, feed.Follower, feed.Process, m.offset)
		if !feed.confirmed.Swap(true) {
			f.mark(feed) // this node may not know the follower yet
		}
	case m.kind == kindLeave:
		feed.end()
		delete(f.feeds, m.subscription)
	}
	return nil
}

func (f feeder) subscribe(number uint32, req request) {
	log, err := f.Logs.Log(req.Topic, req.Partition)
	var hot *ingest.Partition
	if err == nil {
		hot, err = log.Leading()
	}
	if err == nil && !hot.Leads(req.Epoch) {
		err = ingest.ErrNotLeader
	}
	var p meta.Partition
	if err == nil {
		p, err = log.State()
	}
	var objection *message
	if err == nil {
		objection, err = compare(p, hot, req)
	}
	if err != nil {
		objection = &message{kind: kindRefused, payload: []byte(err.Error())}
	}
	if objection != nil {
		objection.subscription = number
		f.post(*objection)
		return
	}
	f.begin(&feed{request: req, number: number, state: log.State, hot: hot, horizon: p.Horizon})
}

// begin feeds a follower whose log fits.
func (f feeder) begin(feed *feed) {
	feed.next, feed.told = feed.Tail.Offset, -1
	feed.overdue.Store(true) // the first message tells the follower that its log fits
	feed.delayed = time.AfterFunc(watermarkDelay, func() {
		feed.overdue.Store(true)
		f.mark(feed)
	})
	f.feeds[feed.number] = feed
	feed.hot.Listen(feed, func() { f.mark(feed) })
	f.mark(feed)
}

// compare returns what a follower must do before its log can be continued, or nil.
func compare(p meta.Partition, hot *ingest.Partition, req request) (*message, error) {
	tail, end := req.Tail, hot.End()
	if tail.Epoch >= 0 {
		// Two logs that have a record with one epoch at one offset agree up to there.
		if epoch, until := hot.Epochs().End(tail.Epoch, 0, end); epoch != tail.Epoch || until < tail.Offset {
			return &message{kind: kindDiverged, offset: max(until, 0), payload: binary.BigEndian.AppendUint32(nil, uint32(epoch))}, nil
		}
	}
	base := hot.Segments()[0].Info().Base
	fits := tail.Offset >= base && tail.Offset <= end
	if fits && !req.Empty {
		fits = tail.Epoch >= 0 && !missesTombstones(p, tail.Offset)
		if fits && tail.Offset > base {
			var err error
			if fits, err = vouchesFor(hot, tail); err != nil {
				return nil, err
			}
		}
	}
	if fits {
		return nil, nil
	}
	view, err := hot.Find(base)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	state, err := view.Opening()
	return &message{kind: kindRestart, offset: view.Base, payload: state}, err
}

// missesTombstones reports whether compaction of local files may have removed a
// tombstone or a marker from an offset on. A rewrite in the bucket does no such
// harm, since it supersedes every replica's copy.
func missesTombstones(p meta.Partition, from int64) bool {
	return from < p.Horizon && p.Horizon > p.Rewritten
}

// vouchesFor reports whether the history of epochs can be believed at a follower's
// tail. A log that was copied after compaction may never have seen an epoch, so
// in a gap only a later batch of the same epoch is proof.
func vouchesFor(hot *ingest.Partition, tail controller.LogEnd) (bool, error) {
	view, err := hot.Find(tail.Offset - 1)
	if err != nil {
		return false, err
	}
	defer view.Close()
	if !view.Rewritten() {
		return true, nil
	}
	pos, next, err := view.Run().Locate(tail.Offset - 1)
	if err == nil {
		err = hot.Check(view, tail.Offset-1, pos, 0)
	}
	if err != nil {
		return false, hot.Blame(view, err)
	}
	return next.LeaderEpoch() == tail.Epoch, nil
}

func (feed *feed) end() {
	feed.ended.Store(true)
	feed.delayed.Stop()
	feed.hot.Unlisten(feed)
}

// send sends a piece of what a feed has waiting. It fails only if the stream must end.
func (f feeder) send(feed *feed) error {
	if feed.ended.Load() {
		return nil
	}
	if !feed.hot.Leads(feed.Epoch) {
		f.refuse(feed, ingest.ErrNotLeader)
		return nil
	}
	// A follower confirms only what is new, so on an idle partition it would stay out of the ISR for good.
	if feed.confirmed.Load() && !feed.hot.Heard(feed.Follower, feed.Process) {
		f.refuse(feed, errUnheard)
		return nil
	}
	m := message{kind: kindRecords, subscription: feed.number, offset: feed.hot.HighWatermark()}
	if feed.next >= feed.hot.End() {
		if feed.overdue.Swap(false) {
			if feed.waiting = false; m.offset != feed.told {
				f.put(m)
				feed.told = m.offset
			}
		} else if m.offset != feed.told && !feed.waiting {
			feed.waiting = true
			feed.delayed.Reset(watermarkDelay)
		}
		return nil
	}

	view, err := feed.hot.Find(feed.next)
	if err != nil {
		f.refuse(feed, err)
		return nil
	}
	defer view.Close()
	// The horizon is raised before a tombstone goes, so it is read after the segment is opened.
	if p, _ := feed.state(); p.Horizon != feed.horizon && missesTombstones(p, feed.next) {
		f.refuse(feed, errOvertaken)
		return nil
	}
	run := view.Run()
	pos, size, more, err := run.Cut(batch.Want{From: feed.next, Until: view.End + 1, MaxBytes: pieceBytes, AtLeastOne: true})
	if err == nil {
		err = feed.hot.Check(view, feed.next, pos, size)
	}
	if err == nil {
		feed.next, err = run.OffsetAt(pos + size)
	}
	if err != nil {
		err = feed.hot.Blame(view, err)
		f.warn(err, "cannot read a segment for a follower")
		f.refuse(feed, err)
		return nil
	}
	if feed.told = m.offset; more && feed.next < feed.hot.End() {
		f.mark(feed)
	}
	return f.putRecords(m, view.Span(pos, size))
}

func (f feeder) refuse(feed *feed, err error) {
	feed.end()
	f.put(message{kind: kindRefused, subscription: feed.number, payload: []byte(err.Error())})
}
