package cleaner

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"math"
)

const slotBytes = 16

// slot holds 96 bits of a key's salted SHA-256. Nobody can aim at a collision,
// and a full map meets one by chance in under one of 10^22 lookups.
type slot struct {
	digest [12]byte
	place  uint32 // the offset's distance from the map's base plus one, or 0 if the slot is free
}

// keyMap holds the latest offset of each key in a range, in a fixed amount of memory.
type keyMap struct {
	base  int64
	slots []slot
	room  int // for more keys

	salt []byte
	hash hash.Hash
	sum  []byte
}

// newKeyMap returns a map for the offsets from base up to end, of at most maxBytes.
func newKeyMap(base, end, maxBytes int64) *keyMap {
	room := max(min(end-base, maxBytes/slotBytes*4/5), 1)
	return &keyMap{base: base, slots: make([]slot, room+max(room/4, 1)), room: int(room), salt: []byte(rand.Text()), hash: sha256.New()}
}

// find returns the key's slot, or the free one where it belongs.
func (m *keyMap) find(key []byte) (*slot, [12]byte) {
	m.hash.Reset()
	m.hash.Write(m.salt)
	m.hash.Write(key)
	m.sum = m.hash.Sum(m.sum[:0])
	digest := [12]byte(m.sum)
	for i := binary.BigEndian.Uint64(m.sum[len(digest):]) % uint64(len(m.slots)); ; i++ {
		if i == uint64(len(m.slots)) {
			i = 0
		}
		if s := &m.slots[i]; s.place == 0 || s.digest == digest {
			return s, digest
		}
	}
}

// put reports false, and changes nothing, if the map is full.
func (m *keyMap) put(key []byte, offset int64) bool {
	s, digest := m.find(key)
	if s.place == 0 && m.room == 0 || offset-m.base >= math.MaxUint32 {
		return false
	}
	if s.place == 0 {
		m.room--
	}
	*s = slot{digest, uint32(offset-m.base) + 1}
	return true
}

// latest returns the key's offset, or -1.
func (m *keyMap) latest(key []byte) int64 {
	if s, _ := m.find(key); s.place > 0 {
		return m.base + int64(s.place) - 1
	}
	return -1
}
