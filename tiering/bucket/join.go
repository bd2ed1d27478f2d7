package bucket

import (
	"io"
	"sort"
)

// Join returns a Body that reads some as if they lay back to back.
func Join(bodies []Body) (whole Body) {
	var parts joined
	for _, b := range bodies {
		parts = append(parts, placed{b, whole.Size, whole.Size + b.Size})
		whole.Size += b.Size
	}
	whole.ReaderAt = parts
	return whole
}

type joined []placed

type placed struct {
	io.ReaderAt
	from, until int64
}

func (j joined) ReadAt(p []byte, off int64) (n int, _ error) {
	for _, part := range j[sort.Search(len(j), func(i int) bool { return j[i].until > off }):] {
		piece := p[n:min(int64(len(p)), part.until-off)]
		read, err := part.ReadAt(piece, off+int64(n)-part.from)
		if n += read; read < len(piece) {
			return n, err
		} else if n == len(p) {
			return n, nil
		}
	}
	return n, io.EOF
}
