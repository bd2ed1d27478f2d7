package journal

import (
	"crypto/rand"
	"encoding/binary"
	"slices"

	"golang.org/x/sync/errgroup"

	"firn/ingest/batch"
	"firn/internal/envelope"
	"firn/internal/vfs"
)

// A file is a header and then entries. It is overwritten in place, because a
// sync that grows no file has no file system metadata to commit. Each use has a
// new random salt in its header and checksums, so the entries of earlier uses
// and record bytes that mimic entries both read as the end.
const (
	saltSize       = 8
	fileHeaderSize = envelope.Overhead + saltSize
	// firstEntry keeps the header in a disk block that writes of entries never touch.
	firstEntry = 4096

	// An entry's header: checksum, length, topic id, partition, folder, segment base, position.
	entryHeaderSize = 4 + 4 + 16 + 4 + 8 + 8 + 8
)

func format() envelope.Format { return envelope.Format{Magic: "FIRNJRNL", Version: 1} }

type file struct {
	vfs.File
	salt       []byte
	end, limit int64
	covers     map[Segment]Source
}

// reset empties the file.
func (f *file) reset() error {
	f.salt = make([]byte, saltSize)
	_, _ = rand.Read(f.salt) // it cannot fail
	f.end, f.covers = firstEntry, map[Segment]Source{}
	if _, err := f.WriteAt(format().Wrap(f.salt), 0); err != nil {
		return err
	}
	return f.Sync()
}

// retire syncs the segments that the file covers and then empties it.
func (f *file) retire() error {
	var syncs errgroup.Group
	syncs.SetLimit(parallelSyncs)
	for segment, source := range f.covers {
		syncs.Go(func() error {
			err := segment.Sync()
			if err != nil {
				source.Fail(err)
			}
			return err
		})
	}
	if err := syncs.Wait(); err != nil {
		return err
	}
	return f.reset()
}

func (f *file) write(entries []byte) error {
	_, err := f.WriteAt(entries, f.end)
	f.end += int64(len(entries))
	return err
}

// appendEntry reports false if the segment does not give back what was written to it.
func (f *file) appendEntry(dst []byte, w Write) ([]byte, bool) {
	start, size := len(dst), int(w.To-w.From)
	dst = binary.BigEndian.AppendUint32(dst, 0)
	dst = binary.BigEndian.AppendUint32(dst, uint32(size))
	dst = append(dst, w.Target.Topic[:]...)
	dst = binary.BigEndian.AppendUint32(dst, uint32(w.Target.Partition))
	dst = binary.BigEndian.AppendUint64(dst, w.Target.Folder)
	dst = binary.BigEndian.AppendUint64(dst, uint64(w.Target.Base))
	dst = binary.BigEndian.AppendUint64(dst, uint64(w.From))
	dst = slices.Grow(dst, size)[:len(dst)+size]
	data := dst[start+entryHeaderSize:]
	if _, err := w.Segment.ReadAt(data, w.From); err != nil || !w.Intact(data) {
		return nil, false
	}
	binary.BigEndian.PutUint32(dst[start:], f.checksum(dst[start:]))
	return dst, true
}

func (f *file) checksum(entry []byte) uint32 {
	return batch.Checksum(batch.Checksum(0, f.salt), entry[4:])
}

// entry is a stored entry: its header, and then its data.
type entry []byte

func (e entry) dataSize() int { return int(binary.BigEndian.Uint32(e[4:])) }
func (e entry) pos() int64    { return int64(binary.BigEndian.Uint64(e[44:])) }

func (e entry) target() Target {
	return Target{
		Topic: [16]byte(e[8:]), Partition: int32(binary.BigEndian.Uint32(e[24:])),
		Folder: binary.BigEndian.Uint64(e[28:]), Base: int64(binary.BigEndian.Uint64(e[36:])),
	}
}
