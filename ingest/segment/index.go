package segment

import (
	"encoding/binary"
	"errors"
	"sort"

	"firn/ingest/batch"
	"firn/internal/envelope"
	"firn/internal/vfs"
)

const (
	// indexInterval is the least distance between indexed batches, in bytes.
	indexInterval = 32 << 10

	// rowSize is the size of a stored entry: a key, a position and their checksum.
	// A file's header is as long as a row.
	rowSize = envelope.Overhead
	// rowsPerRead is how many rows a search takes in one read once it is near.
	rowsPerRead = 256
)

// entry describes the batch at pos. All three fields grow along a segment.
type entry struct {
	offset     int64
	timeBefore int64 // the largest timestamp in all earlier batches of the segment
	pos        int64
}

// table is one of the two index files.
type table struct {
	ext    string
	format envelope.Format
	key    func(entry) int64
}

func offsetTable() table {
	return table{extIndex, envelope.Format{Magic: "FIRNOIDX", Version: 1}, func(e entry) int64 { return e.offset }}
}

func timeTable() table {
	return table{extTimeIndex, envelope.Format{Magic: "FIRNTIDX", Version: 1}, func(e entry) int64 { return e.timeBefore }}
}

// index is a segment's sparse index. Entries gather in memory and move to the
// files at each checkpoint, so an append writes to the .log file alone. A copy
// of an index is a snapshot of it.
//
// An index is only a hint. A search passes over rows that it cannot read or
// verify, and the scan that follows then starts further back.
type index struct {
	fs      vfs.FS
	stem    string
	stored  int // rows in each file
	recent  []entry
	lastPos int64
}

func (x *index) add(e entry) {
	if e.pos-x.lastPos >= indexInterval {
		x.recent, x.lastPos = append(x.recent, e), e.pos
	}
}

func (x *index) BeforeOffset(offset int64) int64 {
	return x.search(offsetTable(), func(key, _ int64) bool { return key <= offset })
}

func (x *index) BeforePos(limit int64) int64 {
	return x.search(offsetTable(), func(_, pos int64) bool { return pos <= limit })
}

func (x *index) beforeTime(time int64) int64 {
	return x.search(timeTable(), func(key, _ int64) bool { return key < time })
}

// search returns the position of the last entry that is before, or 0.
func (x *index) search(t table, before func(key, pos int64) bool) (found int64) {
	if n := sort.Search(len(x.recent), func(i int) bool { return !before(t.key(x.recent[i]), x.recent[i].pos) }); n > 0 {
		return x.recent[n-1].pos
	}
	if x.stored == 0 {
		return 0
	}
	file, err := x.fs.Open(x.stem + t.ext)
	if err != nil {
		return 0
	}
	defer file.Close()

	var rows []byte
	first := 0 // the number of the first row in rows
	for low, high := 0, x.stored; low < high; {
		mid := (low + high) / 2
		if mid < first || mid >= first+len(rows)/rowSize {
			count := 1
			if first = mid; high-low <= rowsPerRead {
				first, count = low, high-low
			}
			rows = append(rows[:0], make([]byte, count*rowSize)...)
			if _, err := file.ReadAt(rows, rowAt(first)); err != nil {
				return found
			}
		}
		if key, pos, ok := parseRow(rows[(mid-first)*rowSize:]); ok && before(key, pos) {
			found, low = pos, mid+1
		} else {
			high = mid
		}
	}
	return found
}

// write durably adds the recent entries to both files.
func (x *index) write() error {
	if len(x.recent) == 0 {
		return nil
	}
	for _, t := range []table{offsetTable(), timeTable()} {
		open, at, data := x.fs.Edit, rowAt(x.stored), []byte(nil)
		if x.stored == 0 {
			open, at, data = x.fs.Create, 0, t.format.Wrap(nil)
		}
		for _, e := range x.recent {
			data = appendRow(data, t.key(e), e.pos)
		}
		file, err := open(x.stem + t.ext)
		if err != nil {
			return err
		}
		if _, err = file.WriteAt(data, at); err == nil {
			err = file.Sync()
		}
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func rowAt(n int) int64 { return int64(1+n) * rowSize }

func appendRow(dst []byte, key, pos int64) []byte {
	dst = binary.BigEndian.AppendUint64(dst, uint64(key))
	dst = binary.BigEndian.AppendUint32(dst, uint32(pos))
	return binary.BigEndian.AppendUint32(dst, batch.Checksum(0, dst[len(dst)-12:]))
}

func parseRow(row []byte) (key, pos int64, ok bool) {
	key, pos = int64(binary.BigEndian.Uint64(row)), int64(binary.BigEndian.Uint32(row[8:]))
	// A misplaced copy of the header has a good checksum too, and its version for a position.
	return key, pos, pos >= indexInterval && binary.BigEndian.Uint32(row[12:]) == batch.Checksum(0, row[:12])
}
