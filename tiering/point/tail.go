package point

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"

	"firn/ingest"
	"firn/internal/envelope"
	"firn/tiering/bucket"
	"firn/tiering/keys"
)

func directoryFormat() envelope.Format { return envelope.Format{Magic: "FIRNTAIL", Version: 1} }

// Tail is an object with the newest records of many partitions: a directory of extents, and then their bytes.
type Tail struct {
	Key       string `json:"key"`
	Size      int64  `json:"size"`
	Directory int64  `json:"directory"` // its size
	// Witness is an extent that was still needed when the directory was last read. Until it is not, there is no need to look again.
	Witness Witness `json:"witness"`
}

// Witness names an extent.
type Witness struct {
	ingest.ID
	End int64 `json:"end"`
}

// Extent is whole batches that hold a partition's offsets from Base up to End. The first may begin earlier.
type Extent struct {
	ingest.ID
	Base, End int64
	Size, CRC uint32
}

// Number is that of the round in which the tail was written.
func (t Tail) Number() uint64 {
	round, _ := keys.ParseRound(t.Key)
	return round.Number
}

// AnyOf picks a witness at random, so that a directory of n extents is read about ln n times.
func AnyOf(extents []Extent) Witness {
	e := extents[rand.N(len(extents))]
	return Witness{e.ID, e.End}
}

// WriteTail stores extents, of which there is at least one, with their bytes.
func WriteTail(ctx context.Context, b bucket.Bucket, round keys.Round, extents []Extent, data []io.ReaderAt) (Tail, error) {
	rows, err := binary.Append(nil, binary.BigEndian, extents)
	if err != nil {
		return Tail{}, err
	}
	directory := directoryFormat().Wrap(rows)
	t := Tail{Key: keys.NewTail(round), Size: int64(len(directory)), Directory: int64(len(directory)), Witness: AnyOf(extents)}
	parts := []bucket.Body{bucket.Bytes(directory)}
	for i, e := range extents {
		parts = append(parts, bucket.Body{ReaderAt: data[i], Size: int64(e.Size)})
		t.Size += int64(e.Size)
	}
	return t, b.Put(ctx, t.Key, bucket.Join(parts))
}

// Extents reads the directory.
func (t Tail) Extents(ctx context.Context, b bucket.Bucket) ([]Extent, error) {
	const maxDirectory = 64 << 20
	if t.Directory < 0 || t.Directory > maxDirectory {
		return nil, Unreadable(t.Key, errors.New("the restore point gives its directory an impossible size"))
	}
	data, err := Fetch(ctx, b, t.Key, 0, t.Directory)
	if err != nil {
		return nil, err
	}
	rows, err := directoryFormat().Unwrap(data)
	extents, size := make([]Extent, len(rows)/binary.Size(Extent{})), t.Directory
	if err == nil {
		_, err = binary.Decode(rows, binary.BigEndian, extents)
	}
	for _, e := range extents {
		size += int64(e.Size)
	}
	if err == nil && size != t.Size {
		err = errors.New("its extents do not add up to its size")
	}
	if err != nil {
		return nil, Unreadable(t.Key, err)
	}
	return extents, nil
}
