package tiering

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"firn/ingest/batch"
)

// scanBytes is about how much one call of Scan reads.
const scanBytes = 1 << 20

// Scan visits some verified batches from an offset below the high watermark on,
// in whichever tier they are, and returns where to go on. It waits for the bucket.
func (l *Log) Scan(ctx context.Context, from int64, visit func(batch.Batch) error) (next int64, err error) {
	return l.scan(ctx, from, false, visit)
}

// ScanCommitted is Scan for a read_committed reader, who sees no markers either.
func (l *Log) ScanCommitted(ctx context.Context, from int64, visit func(batch.Batch) error) (next int64, err error) {
	return l.scan(ctx, from, true, visit)
}

func (l *Log) scan(ctx context.Context, from int64, committed bool, visit func(batch.Batch) error) (next int64, err error) {
	wake := make(chan struct{}, 1)
	for {
		slice, err := l.Read(ctx, batch.Want{From: from, MaxBytes: scanBytes, AtLeastOne: true, Committed: committed}, wake)
		if err != nil {
			return from, err
		}
		if records := slice.Records; records.Len > 0 || from >= slice.Visible(committed) {
			defer records.Release()
			scanner := batch.NewScanner(records.File, records.Offset, records.Offset+records.Len, batch.Stream)
			for next = from; err == nil && scanner.Next(); {
				var b batch.Batch
				if b, err = scanner.Batch(); err != nil {
					break
				}
				aborts := func(a batch.Abort) bool {
					return a.Producer == b.ProducerID() && a.Overlaps(b.BaseOffset(), b.EndOffset())
				}
				if next = b.EndOffset(); !committed || !b.Control() && !slices.ContainsFunc(slice.Aborts, aborts) {
					err = visit(b)
				}
			}
			if err = cmp.Or(err, scanner.Err()); err != nil {
				return from, fmt.Errorf("reading %s from offset %d: %w", l.label, from, err)
			}
			return next, nil
		}
		slice.Records.Release()
		select {
		case <-wake:
		case <-ctx.Done():
			return from, ctx.Err()
		}
	}
}

// Decoder returns the decoder that all partitions share.
func (s *Store) Decoder() *batch.Decoder { return s.hot.Decoder() }
