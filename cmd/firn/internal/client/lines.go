package client

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
)

var errLineTooLong = errors.New("line too long")

// readLine returns the next line without its LF or CRLF, in memory of its own
// and never nil. It gives up on a line longer than limit without reading it all.
// A line that a read error cuts short is not returned.
func readLine(r *bufio.Reader, limit int) ([]byte, error) {
	line := []byte{}
	for {
		chunk, err := r.ReadSlice('\n')
		line = append(line, chunk...)
		switch {
		case len(line) > limit+len("\r\n"):
			return nil, errLineTooLong
		case err == nil:
			return bytes.TrimSuffix(line[:len(line)-1], []byte("\r")), nil
		case errors.Is(err, io.EOF) && len(line) > 0:
			return line, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
}

// interruptible returns a reader that fails once ctx ends, even while r blocks.
// A read of a terminal or pipe cannot be called off, so the goroutine behind it
// may live until r next yields or the process ends.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	out, in := io.Pipe()
	context.AfterFunc(ctx, func() { in.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.Copy(in, r)
		in.CloseWithError(err)
	}()
	return out
}
