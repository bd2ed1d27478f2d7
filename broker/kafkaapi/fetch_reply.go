package kafkaapi

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/internal/vfs"
)

const (
	// sendfileBytes is the size from which two more system calls cost less than a copy.
	sendfileBytes = 16 << 10
	markBytes     = 16
)

// fetchReply is a reply whose records are still in their files. kmsg encodes it
// with a random mark in place of each partition's records, and the marks are
// replaced on the way out. So the records can go by sendfile, and the rest of
// the format is kmsg's business.
type fetchReply struct {
	*kmsg.FetchResponse
	spans []vfs.Span
	mark  []byte
}

// hold takes over records, and returns what stands for them in the reply. That
// is never nil, because librdkafka cannot read null records.
func (r *fetchReply) hold(records vfs.Span) []byte {
	if records.Len == 0 {
		records.Release()
		return []byte{}
	}
	if r.mark == nil {
		r.mark = make([]byte, markBytes)
		_, _ = rand.Read(r.mark) // it cannot fail
	}
	r.spans = append(r.spans, records)
	return r.mark
}

func (r *fetchReply) release() {
	for _, span := range r.spans {
		span.Release()
	}
}

func (r *fetchReply) appendLength(dst []byte, n int64) []byte {
	if r.IsFlexible() {
		return kbin.AppendUvarint(dst, uint32(n)+1)
	}
	return kbin.AppendInt32(dst, int32(n))
}

// writeAroundRecords writes an encoded reply, with the records in place of their marks.
func (c *conn) writeAroundRecords(encoded []byte, r *fetchReply) error {
	buffer := c.frames.get(2 * gatherBytes)
	defer c.frames.put(buffer)
	out := (*buffer)[:0]
	flush := func() error {
		err := c.write(out)
		out = out[:0]
		return err
	}

	placeholder := append(r.appendLength(nil, markBytes), r.mark...)
	size := int64(len(encoded) - sizeBytes)
	for _, span := range r.spans {
		size += int64(len(r.appendLength(out, span.Len))-len(placeholder)) + span.Len
	}
	binary.BigEndian.PutUint32(encoded, uint32(size))

	for _, span := range r.spans {
		var before []byte
		before, encoded, _ = bytes.Cut(encoded, placeholder)
		out = r.appendLength(append(out, before...), span.Len)
		var err error
		if span.Len < sendfileBytes {
			at := len(out)
			out = slices.Grow(out, int(span.Len))[:at+int(span.Len)]
			if _, err = span.File.ReadAt(out[at:], span.Offset); err == nil && len(out) >= gatherBytes {
				err = flush()
			}
		} else if err = flush(); err == nil {
			err = c.writeSpan(span)
		}
		if err != nil {
			return err
		}
	}
	if out = append(out, encoded...); len(out) == 0 {
		return nil
	}
	return flush()
}
