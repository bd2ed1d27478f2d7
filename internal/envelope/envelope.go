// Package envelope wraps a stored value in a magic string, a format version and
// a checksum, so that no reader mistakes a damaged, foreign or newer file for data.
package envelope

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// Why an envelope does not open.
var (
	ErrDamaged = errors.New("damaged")
	ErrTooNew  = errors.New("written by a newer Firn; run that version or a later one")
)

// Overhead is the number of bytes that an envelope adds.
const Overhead = headerSize + 4

const (
	magicSize  = 8
	headerSize = magicSize + 4
)

// Format is one kind of stored value at its current version.
type Format struct {
	Magic   string // eight bytes
	Version uint32
}

// Wrap returns payload in an envelope.
func (f Format) Wrap(payload []byte) []byte {
	data := append(make([]byte, 0, Overhead+len(payload)), f.Magic...)
	data = binary.BigEndian.AppendUint32(data, f.Version)
	data = append(data, payload...)
	return binary.BigEndian.AppendUint32(data, checksum(data))
}

// Unwrap checks an envelope and returns the payload, which aliases data.
func (f Format) Unwrap(data []byte) ([]byte, error) {
	if len(data) < Overhead || string(data[:magicSize]) != f.Magic {
		return nil, fmt.Errorf("%w: it does not start with %s", ErrDamaged, f.Magic)
	}
	end := len(data) - 4
	if binary.BigEndian.Uint32(data[end:]) != checksum(data[:end]) {
		return nil, fmt.Errorf("%w: wrong checksum", ErrDamaged)
	}
	if version := binary.BigEndian.Uint32(data[magicSize:]); version > f.Version {
		return nil, fmt.Errorf("format version %d: %w", version, ErrTooNew)
	}
	return data[headerSize:end], nil
}

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }
