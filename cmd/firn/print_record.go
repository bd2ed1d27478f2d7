package main

import (
	"bufio"
	"errors"
	"io"
	"syscall"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

var errOutputClosed = errors.New("the output was closed")

// recordPrinter flushes after each call, so that a follower sees records as they come.
func recordPrinter(w io.Writer, asJSON bool) func([]*kgo.Record) error {
	out := bufio.NewWriterSize(w, 64<<10)
	encoder := jsonLines(out)
	return func(records []*kgo.Record) error {
		// out keeps its first error for Flush.
		for _, r := range records {
			if asJSON {
				_ = encoder.Encode(toJSON(r))
			} else {
				_, _ = out.Write(r.Value)
				_ = out.WriteByte('\n')
			}
		}
		err := out.Flush()
		if errors.Is(err, syscall.EPIPE) {
			return errOutputClosed
		}
		return err
	}
}

type jsonRecord struct {
	Partition int32        `json:"partition"`
	Offset    int64        `json:"offset"`
	Timestamp int64        `json:"timestamp"`
	Key       any          `json:"key"`
	Value     any          `json:"value"`
	Headers   []jsonHeader `json:"headers"`
}

type jsonHeader struct {
	Key   any `json:"key"`
	Value any `json:"value"`
}

func toJSON(r *kgo.Record) jsonRecord {
	headers := make([]jsonHeader, len(r.Headers))
	for i, h := range r.Headers {
		headers[i] = jsonHeader{jsonBytes([]byte(h.Key)), jsonBytes(h.Value)}
	}
	return jsonRecord{r.Partition, r.Offset, r.Timestamp.UnixMilli(), jsonBytes(r.Key), jsonBytes(r.Value), headers}
}

// jsonBytes gives null, text and binary a JSON type each, so that none can be taken for another.
func jsonBytes(b []byte) any {
	switch {
	case b == nil:
		return nil
	case utf8.Valid(b):
		return string(b)
	}
	return map[string][]byte{"base64": b}
}
