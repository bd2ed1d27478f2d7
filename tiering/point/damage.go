package point

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"firn/ingest"
	"firn/internal/envelope"
	"firn/tiering/bucket"
)

const (
	// fetchTimeout bounds the download of one object or piece.
	fetchTimeout = 5 * time.Minute
	// shortReads is how often a read must end early before the object, and not the network, is blamed.
	shortReads = 3
)

// ErrDamaged matches an object that is missing or does not hold what it should. Waiting will not heal it.
var ErrDamaged = errors.New("missing or damaged")

type damage string

func (d damage) Error() string { return string(d) }
func (damage) Unwrap() error   { return ErrDamaged }

// Missing returns the error for an object that does not exist.
func Missing(key string) error { return damage(key + " is missing") }

// Unreadable returns the error for an object whose bytes make no sense. One that is too new is not damaged.
func Unreadable(key string, cause error) error {
	if errors.Is(cause, envelope.ErrTooNew) {
		return fmt.Errorf("%s has %w", key, cause)
	}
	return damage(fmt.Sprintf("%s is damaged (%v)", key, cause))
}

// Fetch is bucket.ReadAll for an object that must exist.
func Fetch(ctx context.Context, b bucket.Bucket, key string, off, n int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	for tries := 1; ; tries++ {
		switch data, err := bucket.ReadAll(ctx, b, key, off, n); {
		case errors.Is(err, bucket.ErrNotFound):
			return nil, Missing(key)
		case !errors.Is(err, io.ErrUnexpectedEOF) || n < 0:
			return data, err
		case tries == shortReads:
			return nil, Unreadable(key, errors.New("it is cut short"))
		}
	}
}

// A Loss is offsets of a partition that the bucket should have and does not.
type Loss struct {
	ingest.ID
	Base, End int64
	// Cause names the objects.
	Cause error
}

// Describe returns the loss as a sentence about a topic.
func (l Loss) Describe(topic string) string {
	return fmt.Sprintf("offsets %d to %d of %s-%d: %v", l.Base, l.End-1, topic, l.Partition, l.Cause)
}
