package ingest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"firn/ingest/batch"
	"firn/ingest/segment"
	"firn/internal/envelope"
	"firn/internal/vfs"
)

// asideName holds damaged partitions' folders until their replicas are whole again.
const asideName = "damaged"

// Damage is a local segment that could not be read.
type Damage struct {
	segment.Info
	Err *segment.DamageError
}

// Check verifies size bytes at pos, to which a lookup of offset has led, unless they are recent.
func (p *Partition) Check(view *segment.View, offset, pos, size int64) error {
	return view.Check(offset, pos, size, func(offset int64) int32 { return p.Epochs().At(offset) })
}

// Blame returns the error to report for a segment that could not be read. It notes
// the segment as damaged unless the cause lies elsewhere, as a lack of descriptors does.
func (p *Partition) Blame(view *segment.View, err error) error {
	signs := []error{batch.ErrCorrupt, envelope.ErrDamaged, io.EOF, io.ErrUnexpectedEOF, syscall.EIO, fs.ErrNotExist}
	if slices.ContainsFunc(signs, func(sign error) bool { return errors.Is(err, sign) }) {
		p.damage.Store(&Damage{view.Info, &segment.DamageError{Path: view.Path(), Err: err}})
	}
	return fmt.Errorf("%w: %s: %w", ErrStorage, view.Path(), err)
}

// Damage returns the segment that was blamed last, unless it has left the disk.
func (p *Partition) Damage() *Damage {
	if d := p.damage.Load(); d != nil && d.Base >= p.Segments()[0].Info().Base {
		return d
	}
	return nil
}

// blameMissing is Blame for a file that cannot be opened because it is gone.
func (p *Partition) blameMissing(offset int64, err error) {
	missing, ok := errors.AsType[*fs.PathError](err)
	for _, s := range p.Segments() {
		if info := s.Info(); ok && errors.Is(err, fs.ErrNotExist) && info.Base <= offset {
			p.damage.Store(&Damage{info, &segment.DamageError{Path: missing.Path, Err: missing.Err}})
		}
	}
}

// GiveUp takes a damaged partition out of service, so that another replica takes over.
func (p *Partition) GiveUp(d *Damage) { p.fail(d.Err) }

// DropStored removes the oldest segments of a partition that cannot be opened, as segment.DropStored does.
func (s *Store) DropStored(label Label, limit func(first int64) int64) (dropped bool, _ error) {
	return segment.DropStored(s.opts.FS, s.dir(label), limit)
}

func (s *Store) aside(label Label) string {
	return filepath.Join(s.opts.Dir, asideName, label.String())
}

// SetAside is Remove that keeps the files until DropAside, in case no other copy turns out to be whole.
func (s *Store) SetAside(label Label) error {
	if err := errors.Join(s.DropAside(label), vfs.MkdirAll(s.opts.FS, filepath.Dir(s.aside(label)))); err != nil {
		return fmt.Errorf("%w: %w", ErrStorage, err)
	}
	return s.remove(label.ID, s.aside(label))
}

// DropAside deletes what SetAside has kept, if anything.
func (s *Store) DropAside(label Label) error { return s.opts.FS.RemoveAll(s.aside(label)) }
