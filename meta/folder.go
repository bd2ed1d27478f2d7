package meta

import (
	"bufio"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"firn/internal/vfs"
	"firn/meta/quorum"
)

// What is done to a metadata folder while no Store has it open.

// Found fills an empty folder with a Raft group whose only voter is a node, and whose state is an image.
func Found(dir string, node int32, m *Image) error {
	if err := vfs.MkdirAll(vfs.OS{}, raftFolder(dir)); err != nil {
		return err
	}
	return quorum.Seed(raftFolder(dir), node, m.Term, m.Index, func(w io.Writer) error {
		out := bufio.NewWriter(w)
		lines := json.NewEncoder(out)
		if err := lines.Encode(progressFormat().WrapJSON(progress{m.Index, m.Position, m.Published})); err != nil {
			return err
		}
		if err := m.writeEdits(lines); err != nil {
			return err
		}
		return out.Flush()
	})
}

// ReadFolder returns the metadata after every entry of a node's Raft log, committed
// or not. Without a log it is that of a cluster which has not been founded.
func ReadFolder(dir string, node int32) (*Image, error) {
	m := NewImage()
	snapshot := func(r io.Reader) error {
		lines := json.NewDecoder(r)
		p, err := decodeProgress(lines)
		if err != nil {
			return err
		}
		edits, err := readEdits(lines)
		if err == nil {
			m, err = ImageOf(p.Changed, slices.DeleteFunc(edits, func(e Edit) bool { return strings.HasPrefix(e.Key, prefixLocal) }))
		}
		return err
	}
	var later Change
	var at Position
	err := quorum.Read(raftFolder(dir), node, snapshot, func(term, index uint64, data []byte) error {
		var c command
		err := commandFormat().UnwrapJSON(data, &c)
		if err == nil && c.Published == nil && c.After == max(m.Index, at.Index) {
			later, at = append(later, c.Change...), Position{term, index}
		}
		return err
	})
	if err != nil || at.Index == 0 {
		return m, err
	}
	return m.With(at, later)
}
