package segment

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"firn/ingest/batch"
	"firn/internal/envelope"
	"firn/internal/vfs"
)

// Open recovers the log in dir and brings state up to its end. It reads only
// what follows each checkpoint. All that it finds is durable when it returns.
func Open(fsys vfs.FS, dir string, state State, logger *slog.Logger) (*Log, error) {
	files, err := fsys.List(dir)
	if err != nil {
		return nil, err
	}
	r := recovery{log: &Log{fs: fsys, dir: dir, state: state}, files: map[string]vfs.Info{}, logger: logger}
	for _, file := range files {
		r.files[filepath.Join(dir, file.Name)] = file
	}
	names := logNames(files)
	if len(names) == 0 {
		return nil, &DamageError{dir, errors.New("it holds no .log file")}
	}
	if err := r.run(inForce(names)); err != nil {
		r.log.Close()
		return nil, err
	}
	r.log.Age()
	r.log.Age()
	return r.log, nil
}

// inForce returns, in order, the segments that no rewrite has replaced.
func inForce(names []name) (live []name) {
	slices.SortFunc(names, func(a, b name) int { return cmp.Or(cmp.Compare(a.base, b.base), cmp.Compare(b.revision, a.revision)) })
	for _, n := range names {
		if len(live) == 0 || !live[len(live)-1].replaces(n) {
			live = append(live, n)
		}
	}
	return live
}

type recovery struct {
	log    *Log
	files  map[string]vfs.Info
	logger *slog.Logger
	// dirSynced says that a new checkpoint has synced the folder.
	dirSynced bool
}

func (r *recovery) run(live []name) error {
	leftovers, err := r.leftovers(live)
	if err != nil {
		return err
	}
	previous := checkpoint{Info: Info{End: live[0].base}}
	for i, n := range live {
		s, last := newSegment(r.log.fs, r.log.dir, n), i == len(live)-1
		r.log.segments = append(r.log.segments, s)
		switch {
		case n.base != previous.End:
			err = &DamageError{r.log.dir, fmt.Errorf("a segment ends at offset %d and the next starts at %d", previous.End, n.base)}
		case !n.rewritten():
			previous, err = r.recover(s, previous, last)
		case last:
			err = &DamageError{LogPath(r.log.dir, n.end), fs.ErrNotExist}
		default:
			previous, err = r.recoverRewritten(s, previous)
		}
		if err != nil {
			return err
		}
	}
	// A process that was killed may have left names that a power cut could still
	// take, such as that of a rewritten segment whose originals are about to go.
	if !r.dirSynced {
		err = r.log.fs.SyncDir(r.log.dir)
	}
	if err != nil || len(leftovers) == 0 {
		return err
	}
	// Only a log that proved whole loses files. A new checkpoint may have used up a temporary one.
	for _, path := range leftovers {
		if err := r.log.fs.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return r.log.fs.SyncDir(r.log.dir)
}

// leftovers returns the files of a roll, a rewrite or a removal that a crash cut short.
func (r *recovery) leftovers(live []name) (paths []string, err error) {
	for path, file := range r.files {
		n, ext, ok := parseName(file.Name)
		after := sort.Search(len(live), func(i int) bool { return live[i].base > n.base })
		if !ok || after > 0 && live[after-1] == n && !strings.HasSuffix(ext, vfs.TempSuffix) {
			continue
		}
		if after > 0 && ext == extCheckpoint && !n.rewritten() && !live[after-1].replaces(n) {
			switch c, err := newSegment(r.log.fs, r.log.dir, n).readCheckpoint(); {
			case errors.Is(err, envelope.ErrDamaged), c.Size > 0:
				return nil, &DamageError{LogPath(r.log.dir, n.base), fs.ErrNotExist}
			case err != nil:
				return nil, err
			}
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// recoverRewritten is recover for a segment that compaction made. What is left
// of its records no longer tells the state, so a checkpoint is mended from its spare.
func (r *recovery) recoverRewritten(s *Segment, previous checkpoint) (checkpoint, error) {
	lost := func(err error) bool { return errors.Is(err, envelope.ErrDamaged) || errors.Is(err, fs.ErrNotExist) }
	file := r.files[s.stem+extLog]
	c, err := s.readCheckpoint()
	if lost(err) {
		r.logger.Warn("restoring a checkpoint from its spare", "err", err)
		if err = checkpointFormat().ReadJSON(s.fs, s.stem+extSpare, &c); err == nil {
			err = s.writeCheckpoints(c)
		}
	}
	switch {
	case lost(err):
		r.logger.Warn("rebuilding a checkpoint from compacted records; producers and leader epochs may be out of date", "err", err)
		return r.replayRewritten(s, previous, file.ModTime.UnixMilli())
	case err != nil:
		return c, err
	case file.Size != c.Size:
		return c, &DamageError{s.stem + extLog, fmt.Errorf("it has %d bytes where %d were synced", file.Size, c.Size)}
	case r.lacksIndex(s, c):
		if err := s.adopt(s.stem+extLog, func(batch.Batch) {}); err != nil {
			return c, asDamage(s, err)
		} else if s.info.Heads != c.Heads {
			return c, &DamageError{s.stem + extLog, errHeads}
		}
		return c, s.vouch(c)
	}
	s.load(c)
	return c, nil
}

func (r *recovery) replayRewritten(s *Segment, previous checkpoint, appended int64) (c checkpoint, err error) {
	if err := r.log.state.Load(previous.Closing); err != nil {
		return c, err
	}
	err = s.adopt(s.stem+extLog, func(b batch.Batch) {
		if aborted := r.log.state.Apply(b, appended); aborted != nil {
			c.Aborts = append(c.Aborts, *aborted)
		}
	})
	if err != nil {
		return c, asDamage(s, err)
	}
	c.End, c.FirstAppend, c.LastAppend, c.Closing = s.info.End, appended, appended, r.log.state.Save()
	return c, s.vouch(c)
}

func asDamage(s *Segment, err error) error {
	if errors.Is(err, batch.ErrCorrupt) {
		return &DamageError{s.stem + extLog, err}
	}
	return err
}

func (r *recovery) lacksIndex(s *Segment, c checkpoint) bool {
	if c.IndexRows == 0 || min(r.files[s.stem+extIndex].Size, r.files[s.stem+extTimeIndex].Size) >= rowAt(c.IndexRows) {
		return false
	}
	r.logger.Warn("rebuilding the indexes of a segment", "file", s.stem+extLog)
	return true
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
	if r.lacksIndex(s, c) {
		s.info.Gaps = c.Gaps
		c = checkpoint{Info: s.info, Opening: c.Opening, Closing: c.Opening}
	}
	s.load(c)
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
		// A process may have been killed between cutting the file and syncing it. A
		// power cut would then bring the old batches back, behind the new ones.
		return c, s.syncFile()
	}
	if err := r.scan(s, file, vouched); err != nil {
		return c, err
	}
	c.Info, c.Closing = s.info, r.log.state.Save()
	if last {
		r.dirSynced = s.saved < c.Size
		return c, s.save(c.Info, c.Closing)
	}
	return c, s.seal(c.Closing)
}

// syncFile syncs a segment that is not in use, and leaves it closed.
func (s *Segment) syncFile() error {
	file, err := s.fs.Edit(s.stem + extLog)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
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
		if b, err = scanner.Batch(); err == nil {
			err = b.Follows(s.info.End, s.info.Gaps)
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
