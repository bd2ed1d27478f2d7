package restore

import (
	"context"
	"fmt"
	"sync"

	"firn/meta"
	"firn/tiering/bucket"
	"firn/tiering/keys"
	"firn/tiering/point"
)

// listing remembers the sizes of the objects that it has seen. Listing a long history is
// most of a check's work, so a second catalog lists only where it has something new.
type listing struct {
	bucket bucket.Bucket
	sizes  sync.Map
}

func (l *listing) add(ctx context.Context, folder string) error {
	for object, err := range l.bucket.List(ctx, folder) {
		if err != nil {
			return err
		}
		l.sizes.Store(object.Key, object.Size)
	}
	return nil
}

// fault returns nil if an object has been seen with a size.
func (l *listing) fault(key string, want int64) error {
	if size, seen := l.sizes.Load(key); !seen {
		return point.Missing(key)
	} else if size != want {
		return point.Unreadable(key, fmt.Errorf("it has %d bytes, not %d", size, want))
	}
	return nil
}

func (l *listing) faults(s meta.Segment) (causes []error) {
	for _, err := range []error{l.fault(s.Object+keys.ExtLog, s.Size), l.fault(s.Object+keys.ExtIndex, s.IndexSize)} {
		if err != nil {
			causes = append(causes, err)
		}
	}
	return causes
}
