// Package cleaner compacts a partition, wherever its segments are. A pass maps
// the keys of the new records, weighs every segment against that map, and
// rewrites those where it pays. It knows the tiers only through Log.
//
// Invariants:
//   - A record goes only for a later one of its key that is committed and stays in this pass.
//   - A tombstone or marker goes only after an earlier pass has removed all that it
//     stands for, and after the horizon has been raised past it.
//   - So a pass may stop after any rewrite, and the next does the rest.
//   - A rewritten segment's last batch ends where the segment does. No other is empty.
package cleaner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"time"

	"firn/ingest/batch"
	"firn/meta"
)

// Limits are the cleaner's sizes. Zero means the default.
type Limits struct {
	// MapBytes bounds the key map, which takes 20 bytes a key.
	MapBytes int64
	// CheapBytes is the size up to which a segment is rewritten for any gain.
	CheapBytes int64
}

func (l Limits) mapBytes() int64   { return cmp.Or(l.MapBytes, 32<<20) }
func (l Limits) cheapBytes() int64 { return cmp.Or(l.CheapBytes, 4<<20) }

// Log is the partition that a pass works on.
type Log interface {
	// Aborts returns the aborted transactions that overlap a piece, in the order of their markers.
	Aborts(ctx context.Context, p Piece) ([]batch.Abort, error)
	// Read visits the verified batches of a piece that end after from, until visit fails.
	Read(ctx context.Context, p Piece, from int64, visit func(batch.Batch) error) error
	// RaiseHorizon announces that tombstones and markers before offset are about to go.
	RaiseHorizon(ctx context.Context, offset int64) error
	// Replace atomically swaps neighbours of one tier for the batches that write
	// gives, of about size bytes. It fails with ErrNoRoom if they do not fit the disk.
	Replace(ctx context.Context, old []Piece, size int64, write func(io.Writer) error) error
}

// ErrNoRoom means that the disk cannot hold a rewritten segment beside the old ones.
var ErrNoRoom = errors.New("the disk has no room for a rewritten segment; free some space")

var errMapFull = errors.New("the key map is full")

type pass struct {
	Job
	log Log
	// The decoder is the pass's own, so that producers never wait for it.
	decoder *batch.Decoder
	filter  *batch.Filter
	keys    *keyMap
}

// Run carries out the pass, and returns the progress that is to be stored.
func (j *Job) Run(ctx context.Context, log Log) (meta.Compaction, error) {
	p := &pass{Job: *j, log: log, decoder: batch.NewDecoder()}
	p.filter = batch.NewFilter(p.decoder)
	end, err := p.mapKeys(ctx)
	if err != nil {
		return j.Progress, err
	}
	// Whatever is left behind needs room in the next map, and a full one has none.
	p.thorough = p.thorough || end < p.end()
	findings, err := p.survey(ctx, end)
	if err != nil {
		return j.Progress, err
	}
	groups := p.plan(findings)
	if err := p.carryOut(ctx, groups); err != nil {
		return j.Progress, err
	}
	return p.advance(groups, end, time.Now().UnixMilli()), nil
}

func (p *pass) read(ctx context.Context, piece Piece, from int64, visit func(b batch.Batch, aborted bool) error) error {
	list, err := p.log.Aborts(ctx, piece)
	if err != nil {
		return err
	}
	aborted := abortsByProducer(list)
	return p.log.Read(ctx, piece, max(from, piece.Base), func(b batch.Batch) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return visit(b, aborted.cover(b))
	})
}

// mapKeys takes in the committed records from Clean on, and returns the offset at which it had to stop.
func (p *pass) mapKeys(ctx context.Context) (end int64, err error) {
	from, end := max(p.Progress.Clean, p.Pieces[0].Base), p.end()
	p.keys = newKeyMap(from, end, p.mapBytes())
	visit := func(b batch.Batch, aborted bool) error {
		if aborted || b.Control() {
			return nil
		}
		var full error
		err := p.decoder.Records(b, func(r *batch.Record) bool {
			if r.Offset >= from && r.Key != nil && !p.keys.put(r.Key, r.Offset) {
				end, full = r.Offset, errMapFull
			}
			return full == nil
		})
		return cmp.Or(err, full)
	}
	for _, piece := range p.Pieces {
		if piece.End <= from {
			continue
		}
		if err := p.read(ctx, piece, from, visit); errors.Is(err, errMapFull) {
			break
		} else if err != nil {
			return 0, err
		}
	}
	return end, nil
}

func (p *pass) newSieve(open map[int64]bool) *sieve {
	s := &sieve{keys: p.keys, clean: p.Progress.Clean, expired: p.expiredBefore(), open: map[int64]bool{}}
	maps.Copy(s.open, open)
	return s
}

// survey weighs the pieces that begin before end.
func (p *pass) survey(ctx context.Context, end int64) (findings []finding, err error) {
	s := p.newSieve(nil)
	for _, piece := range p.Pieces {
		if piece.Base >= end {
			break
		}
		f := finding{pieces: []Piece{piece}, size: piece.Size, open: maps.Clone(s.open)}
		s.tally = newTally()
		if err := p.read(ctx, piece, 0, func(b batch.Batch, aborted bool) error { return s.weigh(p.decoder, b, aborted) }); err != nil {
			return nil, err
		}
		f.tally = s.tally
		findings = append(findings, f)
	}
	return findings, nil
}

// carryOut goes on past a rewrite that does not fit the disk, since a later one may make room for it.
func (p *pass) carryOut(ctx context.Context, groups []finding) (noRoom error) {
	var horizon int64
	for _, g := range groups {
		if g.rewrite {
			horizon = max(horizon, g.horizon)
		}
	}
	if err := p.log.RaiseHorizon(ctx, horizon); err != nil {
		return err
	}
	for _, g := range groups {
		if !g.rewrite {
			continue
		}
		err := p.log.Replace(ctx, g.pieces, g.kept(), func(w io.Writer) error { return p.rewrite(ctx, g, w) })
		if errors.Is(err, ErrNoRoom) {
			noRoom = err
		} else if err != nil {
			return err
		}
	}
	return noRoom
}

func (p *pass) rewrite(ctx context.Context, g finding, w io.Writer) error {
	s := p.newSieve(g.open)
	var written int64
	var epoch int32
	for _, piece := range g.pieces {
		err := p.read(ctx, piece, 0, func(b batch.Batch, aborted bool) error {
			epoch = b.LeaderEpoch()
			kept, err := s.sift(p.filter, b, aborted)
			if kept != nil {
				written = kept.EndOffset()
				_, err = w.Write(kept)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if end := g.pieces[len(g.pieces)-1].End; written < end {
		_, err := w.Write(batch.Empty(end, epoch))
		return err
	}
	return nil
}
