package segment

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"firn/ingest/batch"
	"firn/internal/envelope"
	"firn/internal/vfs"
)

// DamageError reports synced data that is missing or wrong. No crash causes
// that, so nothing is repaired or dropped.
type DamageError struct {
	Path string
	Err  error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged: %v; restore the file from a copy, or move the partition's folder away to go on from the bucket", e.Path, e.Err)
}

func (e *DamageError) Unwrap() error { return e.Err }

// Open recovers the log in dir and brings state up to its end. It reads only
// what follows each checkpoint. All that it finds is durable when it returns.
func Open(fsys vfs.FS, dir string, state State, logger *slog.Logger) (*Log, error) {
	files, err := fsys.List(dir)
	if err != nil {
		return nil, err
	}
	r := recovery{log: &Log{fs: fsys, dir: dir, state: state}, files: map[string]vfs.Info{}, logger: logger}
	var bases []int64
	for _, file := range files {
		r.files[filepath.Join(dir, file.Name)] = file
		if base, ext, ok := parseName(file.Name); ok && ext == extLog {
			bases = append(bases, base)
		}
	}
	if len(bases) == 0 {
		return nil, &DamageError{dir, errors.New("it holds no .log file")}
	}
	if err := r.run(bases); err != nil {
		r.log.Close()
		return nil, err
	}
	return r.log, nil
}

func parseName(name string) (base int64, ext string, ok bool) {
	digits, _, _ := strings.Cut(name, ".")
	base, err := strconv.ParseInt(digits, 10, 64)
	return base, name[len(digits):], err == nil && len(digits) == 20
}

type recovery struct {
	log    *Log
	files  map[string]vfs.Info
	logger *slog.Logger
}

func (r *recovery) run(bases []int64) error {
	leftovers, err := r.leftovers(bases)
	if err != nil {
		return err
	}
	previous := checkpoint{Info: Info{End: bases[0]}}
	for i, base := range bases {
		s := newSegment(r.log.fs, r.log.dir, base)
		r.log.segments = append(r.log.segments, s)
		if base != previous.End {
			return &DamageError{r.log.dir, fmt.Errorf("a segment ends at offset %d and the next starts at %d", previous.End, base)}
		}
		if previous, err = r.recover(s, previous, i == len(bases)-1); err != nil {
			return err
		}
	}
	// Only a log that proved whole loses files. A new checkpoint may have used up a temporary one.
	for _, path := range leftovers {
		if err := r.log.fs.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// A process that was killed may have left names that a power cut could still take.
	return r.log.fs.SyncDir(r.log.dir)
}

// leftovers returns the files of a roll or a removal that a crash cut short.
func (r *recovery) leftovers(bases []int64) (paths []string, err error) {
	for path, file := range r.files {
		base, ext, ok := parseName(file.Name)
		if _, live := slices.BinarySearch(bases, base); !ok || live && !strings.HasSuffix(ext, vfs.TempSuffix) {
			continue
		}
		if base > bases[0] && ext == extCheckpoint {
			switch c, err := newSegment(r.log.fs, r.log.dir, base).readCheckpoint(); {
			case errors.Is(err, envelope.ErrDamaged), c.Size > 0:
				return nil, &DamageError{LogPath(r.log.dir, base), fs.ErrNotExist}
			case err != nil:
				return nil, err
			}
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// recover loads one segment and returns its checkpoint, brought up to date.
func (r *recovery) recover(s *Segment, previous checkpoint, last bool) (checkpoint, error) {
	file := r.files[s.stem+extLog]
	c, err := s.readCheckpoint()
	vouched := c.Size
	switch {
	case errors.Is(err, envelope.ErrDamaged):
		r.logger.Warn("rebuilding a checkpoint from its segment", "err", err)
		vouched = file.Size // it may have covered any of it
		fallthrough
	case errors.Is(err, fs.ErrNotExist):
		c = checkpoint{Info: s.info, Opening: previous.Closing, Closing: previous.Closing}
	case err != nil:
		return c, err
	}
	if file.Size < vouched {
		return c, &DamageError{s.stem + extLog, fmt.Errorf("it has %d of the %d bytes that were synced", file.Size, vouched)}
	}
	if rows := rowAt(c.IndexRows); c.IndexRows > 0 && min(r.files[s.stem+extIndex].Size, r.files[s.stem+extTimeIndex].Size) < rows {
		r.logger.Warn("rebuilding the indexes of a segment", "file", s.stem+extLog)
		c = checkpoint{Info: s.info, Opening: c.Opening, Closing: c.Opening}
	}
	s.info, s.synced, s.saved, s.index.stored, s.aborts = c.Info, c.Size, c.Size, c.IndexRows, c.Aborts
	if !last {
		if vouched = file.Size; file.Size == c.Size {
			return c, nil
		}
	}

	s.opening = c.Opening
	if err := r.log.state.Load(c.Closing); err != nil {
		return c, fmt.Errorf("%s: %w", s.stem+extCheckpoint, err)
	}
	if file.Size == c.Size {
		return c, nil
	}
	if err := r.scan(s, file, vouched); err != nil {
		return c, err
	}
	c.Info, c.Closing = s.info, r.log.state.Save()
	if last {
		return c, s.save(c.Info, c.Closing)
	}
	return c, s.seal(c.Closing)
}

// scan takes in the batches after the checkpoint and cuts off a torn end, which
// may not begin in the first vouched bytes.
func (r *recovery) scan(s *Segment, file vfs.Info, vouched int64) error {
	view, err := s.View()
	if err != nil {
		return err
	}
	defer view.Close()
	appended := file.ModTime.UnixMilli()
	scanner := batch.NewScanner(view.file, view.Size, file.Size, batch.Stream)
	for err == nil && scanner.Next() {
		var b batch.Batch
		if b, err = scanner.Batch(); err == nil && b.BaseOffset() != s.info.End {
			err = fmt.Errorf("%w at byte %d: offset %d where %d was due", batch.ErrCorrupt, scanner.Pos(), b.BaseOffset(), s.info.End)
		}
		if err == nil {
			s.extend(b, r.log.state.Apply(b, appended), appended)
		}
	}
	if err == nil {
		err = scanner.Err()
	}
	switch {
	case !errors.Is(err, batch.ErrCorrupt):
		return err
	case s.info.Size < vouched:
		return &DamageError{view.Path(), err}
	}
	r.logger.Warn("cutting off a write that a crash left unfinished", "file", view.Path(), "offset", s.info.End, "bytes", file.Size-s.info.Size)
	if err := view.file.Truncate(s.info.Size); err != nil {
		return err
	}
	return view.file.Sync()
}
