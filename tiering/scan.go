package tiering

import (
	"cmp"
	"context"
	"fmt"

	"firn/ingest/batch"
)

// scanBytes is about how much one call of Scan reads.
const scanBytes = 1 << 20

// Scan visits some verified batches from an offset below the high watermark on,
// in whichever tier they are, and returns where to go on. It waits for the bucket.
func (l *Log) Scan(ctx context.Context, from int64, visit func(batch.Batch) error) (next int64, err error) {
	wake := make(chan struct{}, 1)
	for {
		slice, err := l.Read(batch.Want{From: from, MaxBytes: scanBytes, AtLeastOne: true}, wake)
		if err != nil {
			return from, err
		}
		if records := slice.Records; records.Len > 0 || from >= slice.HighWatermark {
			defer records.Release()
			scanner := batch.NewScanner(records.File, records.Offset, records.Offset+records.Len, batch.Stream)
			for next = from; err == nil && scanner.Next(); {
				var b batch.Batch
				if b, err = scanner.Batch(); err == nil {
					next, err = b.EndOffset(), visit(b)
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
