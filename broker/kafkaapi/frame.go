package kafkaapi

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	sizeBytes = 4
	// minHeaderBytes covers a request's key, version, correlation id and empty client id.
	minHeaderBytes = 10
	// gatherBytes is how much of the replies is gathered in memory before it is written.
	gatherBytes = 64 << 10
)

var errVersion = errors.New("the version is not served")

// peekFrame waits for the start of a request, and consumes nothing if it fails.
// The size includes the size field.
func peekFrame(in *bufio.Reader, limit int32) (size int, key kmsg.Key, err error) {
	start, err := in.Peek(sizeBytes)
	if err != nil {
		return 0, 0, err
	}
	n := int32(binary.BigEndian.Uint32(start))
	if n < minHeaderBytes || n > limit {
		return 0, 0, fmt.Errorf("%w: it announces %d bytes and socket.request.max.bytes is %d; the client may be speaking TLS or HTTP", errBadRequest, n, limit)
	}
	if start, err = in.Peek(sizeBytes + 2); err != nil {
		return 0, 0, err
	}
	return sizeBytes + int(n), kmsg.Key(binary.BigEndian.Uint16(start[sizeBytes:])), nil
}

type header struct {
	key           kmsg.Key
	version       int16
	correlationID int32
	clientID      string
}

// decodeRequest returns a request whose byte fields alias the frame.
func decodeRequest(frame []byte, a api) (h header, req kmsg.Request, err error) {
	in := kbin.Reader{Src: frame[sizeBytes+2:]}
	h.key, h.version, h.correlationID = a.key, in.Int16(), in.Int32()
	if h.version < 0 || h.version > a.max || h.version < a.min && a.key != kmsg.Fetch {
		return h, nil, errVersion
	}
	if id := in.NullableString(); id != nil {
		h.clientID = *id
	}
	req = a.key.Request()
	req.SetVersion(h.version)
	if req.IsFlexible() {
		kmsg.SkipTags(&in)
	}
	if err := in.Complete(); err != nil {
		return h, nil, err
	}
	if a.key == kmsg.Produce && len(in.Src) > readBufferBytes {
		err = checkProduce(in, h.version, req.IsFlexible())
	}
	if err = unless(err, func() error { return req.ReadFrom(in.Src) }); err != nil {
		return h, nil, err
	}
	return h, req, nil
}

// writeReply adds a reply to those that wait for a flush. One with records goes at once.
func (c *conn) writeReply(correlationID int32, reply kmsg.Response) {
	records, _ := reply.(*fetchReply)
	if records != nil {
		defer records.release()
	}
	if c.writeErr != nil {
		return
	}
	start := len(c.out)
	out := kbin.AppendInt32(append(c.out, 0, 0, 0, 0), correlationID)
	// A client must be able to read ApiVersions before it knows which versions exist.
	if reply.IsFlexible() && reply.Key() != kmsg.ApiVersions.Int16() {
		out = append(out, 0)
	}
	switch out = reply.AppendTo(out); {
	case out == nil:
		c.writeErr = errors.New("the reply repeats a name that is too long to encode")
	case records != nil && len(records.spans) > 0:
		c.out, c.writeErr = out[:0], c.writeAroundRecords(out, records) // a fetch is exclusive, so start is 0
	default:
		binary.BigEndian.PutUint32(out[start:], uint32(len(out)-start-sizeBytes))
		c.out = out
	}
}

// framePool recycles buffers, in sizes that are powers of two.
type framePool [33]sync.Pool

func (p *framePool) get(size int) *[]byte {
	class := bits.Len(uint(size - 1))
	buffer, _ := p[class].Get().(*[]byte)
	if buffer == nil {
		buffer = new(make([]byte, 1<<class))
	}
	*buffer = (*buffer)[:size]
	return buffer
}

func (p *framePool) put(buffer *[]byte) { p[bits.Len(uint(cap(*buffer)-1))].Put(buffer) }
