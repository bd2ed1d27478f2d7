package tiering

import (
	"cmp"
	"context"
	"time"

	"firn/internal/clock"
	"firn/meta"
)

// commitPause is stretched for the pause between commits of uploads.
const commitPause = 50 * time.Millisecond

// decision is what meta.Store.Update takes.
type decision = func(*meta.View) (meta.Change, error)

// proposal is a decision about one partition, and what follows its outcome.
type proposal struct {
	decide decision
	done   func(error)
}

// commitTogether makes one change of proposals about different partitions, since each
// change has every node look over all that it holds. One that is refused spoils no other.
func (s *Store) commitTogether(ctx context.Context, all []proposal) {
	refusals := make([]error, len(all))
	err := s.Meta.Update(ctx, func(v *meta.View) (together meta.Change, _ error) {
		for i, p := range all {
			change, refusal := p.decide(v)
			together, refusals[i] = append(together, change...), refusal
		}
		return together, nil
	})
	for i, p := range all {
		p.done(cmp.Or(err, refusals[i]))
	}
}

// runCommits adds uploads to the catalog. The more partitions there are, the longer it lets them gather.
func (s *Store) runCommits(ctx context.Context) {
	for {
		var all []proposal
		select {
		case first := <-s.uploaded:
			for all = append(all, first); len(s.uploaded) > 0; {
				all = append(all, <-s.uploaded)
			}
		case <-ctx.Done():
			return
		}
		committing, cancel := context.WithTimeout(ctx, s.Config.Bucket.UploadTimeout)
		s.commitTogether(committing, all)
		cancel()
		clock.Sleep(ctx, s.Stretch(commitPause)-commitPause)
	}
}
