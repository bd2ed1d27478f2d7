package batch

import "fmt"

// Rules are what a topic asks of a produced batch.
type Rules struct {
	MaxBytes int64
	// LogAppendTime replaces the producer's timestamps with the broker's clock.
	LogAppendTime bool
	// Keyed refuses records without a key, which compaction could not tell apart.
	Keyed bool
	// MaxBefore and MaxAfter bound a producer's timestamps around the broker's clock, in milliseconds.
	MaxBefore, MaxAfter int64
}

// Parse returns the one batch that a produce request must carry for a partition.
func Parse(data []byte) (Batch, error) {
	b := Batch(data)
	if len(b) <= atMagic {
		return nil, fmt.Errorf("%w: %d bytes hold no batch", ErrInvalid, len(b))
	}
	switch size := b.Size(); {
	case b[atMagic] < magic && size > atMagic:
		return nil, ErrOldFormat
	case b[atMagic] != magic:
		return nil, fmt.Errorf("%w: unknown format %d with a size of %d bytes", ErrCorrupt, b[atMagic], size)
	case size < HeaderSize:
		return nil, fmt.Errorf("%w: its size of %d bytes is less than a header", ErrCorrupt, size)
	case size != int64(len(b)):
		return nil, fmt.Errorf("%w: a partition takes exactly one batch, but %d bytes came for a batch of %d", ErrInvalid, len(b), size)
	}
	return b, nil
}

// Admit checks everything in a produced batch that does not depend on the log,
// and sets its largest timestamp, which some clients leave out.
func (d *Decoder) Admit(b Batch, rules Rules, now int64) error {
	if b.Size() > rules.MaxBytes {
		return fmt.Errorf("%w: it has %d bytes and max.message.bytes is %d", ErrTooLarge, b.Size(), rules.MaxBytes)
	}
	if err := b.Verify(); err != nil {
		return err
	}
	switch {
	case b.BaseOffset() != 0:
		return fmt.Errorf("%w: its base offset is %d, not 0", ErrInvalid, b.BaseOffset())
	case b.Count() <= 0 || b.Count()-1 != b.LastDelta():
		return fmt.Errorf("%w: %d records cannot end at offset %d", ErrInvalid, b.Count(), b.LastDelta())
	case b.Control():
		return fmt.Errorf("%w: clients may not write control batches", ErrInvalid)
	case b.Transactional() && b.ProducerID() < 0:
		return fmt.Errorf("%w: it is transactional but has no producer id", ErrInvalid)
	case b.ProducerID() >= 0 && b.BaseSequence() < 0:
		return fmt.Errorf("%w: it has a producer id but no sequence number", ErrInvalid)
	case b.LogAppendTime() && rules.LogAppendTime:
		return fmt.Errorf("%w: only the broker may set LogAppendTime", ErrTimestamp)
	}

	// A producer's LogAppendTime flag is dropped, and must not hide the timestamps that consumers will then see.
	b.setTime(b.MaxTime(), false)

	var next int64
	var problem error
	maxTime := NoTime
	err := d.Records(b, func(r *Record) bool {
		switch {
		case r.Offset != next:
			problem = fmt.Errorf("%w: record %d has offset %d", ErrInvalid, next, r.Offset)
		case rules.Keyed && r.Key == nil:
			problem = fmt.Errorf("%w: record %d has no key, and the topic is compacted", ErrInvalid, next)
		case !rules.LogAppendTime && !rules.allow(r.Time, now):
			problem = fmt.Errorf("%w: record %d has timestamp %d, more than %d ms before or %d ms after the broker's %d",
				ErrTimestamp, next, r.Time, rules.MaxBefore, rules.MaxAfter, now)
		}
		next++
		maxTime = max(maxTime, r.Time)
		return problem == nil
	})
	switch {
	case err != nil:
		return err
	case problem != nil:
		return RecordError{problem, int32(next - 1)}
	case rules.LogAppendTime:
		maxTime = now
	}
	b.setTime(maxTime, rules.LogAppendTime)
	return nil
}

// RecordError is the refusal of a batch because of one of its records.
type RecordError struct {
	error
	Index int32
}

func (e RecordError) Unwrap() error { return e.error }

func (r *Rules) allow(time, now int64) bool {
	return time == NoTime || time >= now-r.MaxBefore && (time <= now || time-now <= r.MaxAfter)
}
