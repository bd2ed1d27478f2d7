package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/broker/auth"
	"firn/ingest/batch"
	"firn/internal/peer"
	"firn/meta"
	"firn/tiering"
)

const (
	callRecords peer.Method[recordQuery, Page] = "survey.records"

	// PageRecords is the most records on a page.
	PageRecords = 50
	// Of a record, only so much of each key or value is passed on, and so many headers.
	keptBytes, keptHeaders = 4 << 10, 20
	// A page ends after maxScans reads, so that a long run of aborted records cannot hold it up.
	maxScans    = 32
	readTimeout = 15 * time.Second
)

var (
	// ErrMayNotRead is the answer to a caller who may describe a topic, but not read it.
	ErrMayNotRead = errors.New("you may not read this topic's records")

	errPageFull = errors.New("the page is full")
)

// Seek says where a page begins. With neither field it ends at the partition's end.
type Seek struct {
	Offset *int64
	// Time is in Unix milliseconds.
	Time *int64
}

type recordQuery struct {
	Seek
	Topic     uuid.UUID
	Partition int32
}

// Bytes is the start of a key or a value, which is null if Size is -1.
type Bytes struct {
	Start []byte
	Size  int
}

func clip(b []byte) Bytes {
	if b == nil {
		return Bytes{Size: -1}
	}
	return Bytes{slices.Clone(b[:min(len(b), keptBytes)]), len(b)}
}

// Record is a committed record.
type Record struct {
	Offset, Time int64
	Key, Value   Bytes
	Headers      [][2]Bytes
	MoreHeaders  bool
}

// Page is the committed records between two offsets.
type Page struct {
	tiering.Bounds
	From, Next int64
	Records    []Record
}

// Records reads a page from a partition's leader, in whichever tier.
func (s *Survey) Records(ctx context.Context, who auth.Caller, name string, partition int32, seek Seek) (Topic, Page, error) {
	t, err := s.find(who, name)
	switch {
	case err != nil:
		return Topic{}, Page{}, err
	case !s.onTopic(who, kmsg.ACLOperationRead, name):
		return summarise(t), Page{}, ErrMayNotRead
	case partition < 0 || int(partition) >= len(t.Partitions):
		return summarise(t), Page{}, peer.Refuse(kerr.InvalidRequest, "there is no partition %d; the topic has 0 to %d", partition, len(t.Partitions)-1)
	case t.Partitions[partition].Leader == meta.NoLeader:
		return summarise(t), Page{}, fmt.Errorf("partition %d has no leader", partition)
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	leader := s.o.Meta.View().Brokers[t.Partitions[partition].Leader]
	page, err := callRecords.Call(ctx, s.o.Meta.Peers(), leader.Peer(), recordQuery{seek, t.ID, partition})
	return summarise(t), page, err
}

func (s *Survey) ownRecords(ctx context.Context, q recordQuery) (page Page, err error) {
	log, err := s.o.Logs.Log(q.Topic, q.Partition)
	if err == nil {
		page.Bounds, _, err = log.Bounds()
	}
	if err != nil {
		return page, err
	}
	switch page.From = max(page.Start, page.Stable-PageRecords); {
	case q.Time != nil:
		found, err := log.FindTime(ctx, *q.Time)
		if page.From = page.Stable; err != nil {
			return page, errBucket(err)
		} else if found != nil {
			page.From = found.Offset
		}
	case q.Offset != nil && (*q.Offset < page.Start || *q.Offset > page.HighWatermark):
		return page, peer.Refuse(kerr.InvalidRequest, "offset %d is out of range; the partition starts at %d and ends at %d", *q.Offset, page.Start, page.HighWatermark)
	case q.Offset != nil:
		page.From = *q.Offset
	}
	page.Next = page.From
	for scans := 0; err == nil && page.Next < page.Stable && scans < maxScans; scans++ {
		page.Next, err = log.ScanCommitted(ctx, page.Next, func(b batch.Batch) error {
			if err := s.o.Logs.Decoder().Records(b, page.add); err != nil || len(page.Records) < PageRecords {
				return err
			}
			return errPageFull
		})
	}
	if errors.Is(err, errPageFull) {
		page.Next, err = page.Records[PageRecords-1].Offset+1, nil
	}
	return page, errBucket(err)
}

// errBucket keeps paths and keys, which the broker's log has, from the console's users.
func errBucket(err error) error {
	if errors.Is(err, tiering.ErrCold) || errors.Is(err, context.DeadlineExceeded) {
		return errors.New("these records are in the bucket, which does not answer just now")
	}
	return err
}

func (p *Page) add(r *batch.Record) bool {
	if r.Offset >= p.From {
		record := Record{Offset: r.Offset, Time: r.Time, Key: clip(r.Key), Value: clip(r.Value)}
		for name, value := range r.Headers() {
			if record.MoreHeaders = len(record.Headers) == keptHeaders; record.MoreHeaders {
				break
			}
			record.Headers = append(record.Headers, [2]Bytes{clip(name), clip(value)})
		}
		p.Records = append(p.Records, record)
	}
	return len(p.Records) < PageRecords
}
