package vfs

import (
	"maps"
	"slices"
	"time"
)

// sector is the unit that a disk writes whole or not at all.
const sector = 512

// node is a file or a folder, as programs see it and as the disk has it.
type node struct {
	names, syncedNames map[string]*node // nil in a file

	data, synced []byte
	dirty        map[int]bool // sectors written since the last sync
	modTime      time.Time
}

func newDir() *node  { return &node{names: map[string]*node{}} }
func newFile() *node { return &node{dirty: map[int]bool{}, modTime: time.Now()} }

func (n *node) isDir() bool { return n.names != nil }

func (n *node) info(name string) Info {
	return Info{Name: name, Size: int64(len(n.data)), ModTime: n.modTime, IsDir: n.isDir()}
}

func (n *node) usage(seen map[*node]bool) int64 {
	if seen[n] {
		return 0
	}
	seen[n] = true
	total := int64(len(n.data))
	for _, child := range n.names {
		total += child.usage(seen)
	}
	return total
}

func (n *node) touch(from, to int) {
	for s := from / sector; s*sector < to; s++ {
		n.dirty[s] = true
	}
	n.modTime = time.Now()
}

func (n *node) resize(size int) {
	n.touch(min(size, len(n.data)), max(size, len(n.data)))
	n.data = resized(n.data, size)
}

// flush copies to image the dirty sectors that keep selects.
func (n *node) flush(image []byte, keep func() bool) []byte {
	for _, s := range slices.Sorted(maps.Keys(n.dirty)) {
		if from := s * sector; from < min(len(image), len(n.data)) && keep() {
			copy(image[from:], n.data[from:min(from+sector, len(n.data))])
		}
	}
	return image
}

func (n *node) afterPowerCut(survives func() bool) *node {
	if !n.isDir() {
		size := len(n.synced)
		if survives() {
			size = len(n.data)
		}
		image := n.flush(resized(slices.Clone(n.synced), size), survives)
		return &node{data: image, synced: slices.Clone(image), dirty: map[int]bool{}, modTime: n.modTime}
	}
	dir := newDir()
	all := maps.Clone(n.names)
	maps.Copy(all, n.syncedNames)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		child := n.syncedNames[name]
		if child != n.names[name] && survives() {
			child = n.names[name]
		}
		if child != nil {
			dir.names[name] = child.afterPowerCut(survives)
		}
	}
	dir.syncedNames = maps.Clone(dir.names)
	return dir
}

// clone copies a tree. Names that shared a node still do.
func (n *node) clone(copies map[*node]*node) *node {
	if c := copies[n]; c != nil {
		return c
	}
	c := &node{
		names: maps.Clone(n.names), syncedNames: maps.Clone(n.syncedNames),
		data: slices.Clone(n.data), synced: slices.Clone(n.synced), dirty: maps.Clone(n.dirty), modTime: n.modTime,
	}
	copies[n] = c
	for _, names := range []map[string]*node{c.names, c.syncedNames} {
		for name, child := range names {
			names[name] = child.clone(copies)
		}
	}
	return c
}

func resized(data []byte, size int) []byte {
	if size <= len(data) {
		return data[:size]
	}
	return append(data, make([]byte, size-len(data))...)
}
