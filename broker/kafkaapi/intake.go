package kafkaapi

import (
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxPlainBytes bounds every request but a produce. It also parts the two budgets,
	// so that a few huge requests cannot hold up the ordinary ones.
	maxPlainBytes = 2 << 20
	// firstPieceBytes is what a client can claim of a tight budget without having sent it.
	firstPieceBytes = 16 << 10

	// maxElements bounds the items of all a request's lists together, and elementBytes
	// is about what one takes while the request is served.
	maxElements  = 100_000
	elementBytes = 256
	// freeDecodeBytes is the size above which requests are decoded one at a time:
	// a list is allocated at the length that it announces, which may be that of the frame.
	freeDecodeBytes = 32 << 10
)

var errElements = fmt.Errorf("its lists have more than %d items", maxElements)

// intake is a request's bytes, and its share of the budget.
type intake struct {
	frame  []byte
	pooled *[]byte
	lease  *lease // nil for a request that fits the read buffer
}

func (c *conn) newLease(bytes int) *lease {
	shared := c.ordinaryMemory
	if bytes > maxPlainBytes+sizeBytes {
		shared = c.largeMemory
	}
	return &lease{budget: shared, evict: c.evict}
}

func (c *conn) evict() {
	c.warn("closing a connection that has stalled while memory is short", "client", c.socket.RemoteAddr())
	c.cut()
}

// receive reads a frame. Unless memory is ample, a client is given it only as it fills it.
func (c *conn) receive(size int, a api) (in intake, err error) {
	if a.key != kmsg.Produce && size > maxPlainBytes+sizeBytes {
		return in, fmt.Errorf("%w: %s has %d bytes, and only a produce may have more than %d", errBadRequest, a.key.Name(), size, maxPlainBytes)
	}
	if size <= readBufferBytes {
		_, err = c.in.Peek(size)
	} else if in.lease = c.newLease(size); !in.lease.takeIfAmple(int64(size)) {
		for room := min(firstPieceBytes, size); len(in.frame) < size && err == nil; room = nextRoom(room, size) {
			have := len(in.frame)
			if err = in.lease.take(c.reading, int64(room-have)); err == nil {
				in.frame = append(make([]byte, 0, room), in.frame...)[:room]
				_, err = io.ReadFull(c.in, in.frame[have:])
			}
		}
		return in, err
	}
	if err != nil {
		return in, err
	}
	if a.pipelined {
		in.pooled = c.frames.get(size)
		in.frame = *in.pooled
	} else {
		in.frame = make([]byte, size)
	}
	_, err = io.ReadFull(c.in, in.frame)
	return in, err
}

// nextRoom grows a frame's buffer in few steps, since each leaves the last as garbage.
func nextRoom(room, size int) int {
	if 8*room > size {
		return size
	}
	return 4 * room
}

func (c *conn) release(in intake) {
	if in.pooled != nil {
		c.frames.put(in.pooled)
	}
	if in.lease != nil {
		in.lease.release()
	}
}

// decode charges a request for what it has grown to.
func (c *conn) decode(in intake, a api) (header, kmsg.Request, error) {
	if a.key == kmsg.Produce || in.lease == nil {
		return decodeRequest(in.frame, a)
	}
	h, req, elements, err := c.decodeAndCount(in.frame, a)
	if err == nil {
		err = in.lease.take(c.reading, int64(elements)*elementBytes)
	}
	return h, req, err
}

func (s *Server) decodeAndCount(frame []byte, a api) (h header, req kmsg.Request, elements int, err error) {
	if len(frame) > freeDecodeBytes {
		s.decoding.Lock()
		defer s.decoding.Unlock()
	}
	if h, req, err = decodeRequest(frame, a); err != nil {
		return h, nil, 0, err
	}
	if elements = countElements(reflect.ValueOf(req)); elements > maxElements {
		return h, nil, 0, errElements
	}
	return h, req, elements, nil
}

func countElements(v reflect.Value) (n int) {
	switch v.Kind() {
	case reflect.Pointer:
		return countElements(v.Elem())
	case reflect.Map: // unknown tags
		return v.Len()
	case reflect.Struct:
		for _, field := range v.Fields() {
			n += countElements(field)
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return 0
		}
		for i := 0; i < v.Len() && n <= maxElements; i++ {
			n += 1 + countElements(v.Index(i))
		}
	}
	return n
}

// checkProduce counts a produce's elements before it is decoded, since it alone may be large.
func checkProduce(in kbin.Reader, version int16, flexible bool) error {
	left := maxElements
	length, text, records := in.ArrayLen, func() { in.Span(max(int(in.Int16()), 0)) }, in.NullableBytes
	if flexible {
		length, text, records = in.CompactArrayLen, func() { in.CompactNullableBytes() }, in.CompactNullableBytes
	}
	each := func(n int, skip func()) {
		for left -= max(n, 0); n > 0 && left >= 0 && in.Ok(); n-- {
			skip()
		}
	}
	tags := func() {
		if flexible {
			each(int(in.Uvarint()), func() {
				in.Uvarint()
				in.Span(int(in.Uvarint()))
			})
		}
	}
	if version >= 3 {
		text() // the transactional id
	}
	in.Span(2 + 4) // acks and timeout
	each(int(length()), func() {
		if version >= 13 {
			in.Uuid()
		} else {
			text()
		}
		each(int(length()), func() {
			in.Int32()
			records()
			tags()
		})
		tags()
	})
	if tags(); left < 0 {
		return errElements
	} else if !in.Ok() {
		return errors.New("it ends too soon")
	}
	return nil
}
