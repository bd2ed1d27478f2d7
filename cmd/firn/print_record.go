package main

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"text/template"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"firn/cmd/firn/internal/client"
)

var errOutputClosed = errors.New("the output was closed")

// A recordFormat writes one record and a newline.
type recordFormat func(*bufio.Writer, *kgo.Record) error

func rawFormat(out *bufio.Writer, r *kgo.Record) error {
	_, _ = out.Write(r.Value) // out keeps its first error
	return out.WriteByte('\n')
}

func jsonFormat(out *bufio.Writer, r *kgo.Record) error {
	return jsonLines(out).Encode(client.ToJSON(r))
}

// templateRecord is what --format can name.
type templateRecord struct {
	Topic, Key, Value string
	Partition         int32
	Offset, Timestamp int64
	// Time is the timestamp in RFC 3339 and UTC.
	Time    string
	Headers map[string]string
}

func templateFormat(text string) (recordFormat, error) {
	// Escapes stand for themselves within an action, whose strings have them already.
	pieces := strings.SplitAfter(text, "}}")
	for i, piece := range pieces {
		plain, _, _ := strings.Cut(piece, "{{")
		pieces[i] = strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n").Replace(plain) + piece[len(plain):]
	}
	t, err := template.New("--format").Option("missingkey=zero").Funcs(template.FuncMap{
		"hex":    func(s string) string { return hex.EncodeToString([]byte(s)) },
		"base64": func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
	}).Parse(strings.TrimSuffix(strings.Join(pieces, ""), "\n") + "\n")
	if err == nil && !strings.Contains(text, "{{") {
		err = errors.New("--format names no field")
	} else if err == nil {
		sample := strings.Repeat("x", 1<<10) // long enough for any slice that is meant
		err = t.Execute(io.Discard, templateRecord{Topic: sample, Key: sample, Value: sample, Time: sample})
	}
	if err != nil {
		return nil, fmt.Errorf("%w; write it like '{{.Key}}\\t{{.Value}}', with .Topic, .Partition, .Offset, .Timestamp, .Time or .Headers.NAME too", err)
	}
	return func(out *bufio.Writer, r *kgo.Record) error {
		headers := map[string]string{}
		for _, h := range r.Headers {
			headers[h.Key] = string(h.Value)
		}
		at := r.Timestamp.UTC()
		return t.Execute(out, templateRecord{r.Topic, string(r.Key), string(r.Value), r.Partition, r.Offset, at.UnixMilli(), at.Format(time.RFC3339Nano), headers})
	}, nil
}

// recordPrinter flushes after each call, so that a follower sees records as they come.
func recordPrinter(w io.Writer, format recordFormat) func([]*kgo.Record) error {
	out := bufio.NewWriterSize(w, 64<<10)
	return func(records []*kgo.Record) (err error) {
		for i := 0; i < len(records) && err == nil; i++ {
			err = format(out, records[i])
		}
		if err = cmp.Or(out.Flush(), err); errors.Is(err, syscall.EPIPE) {
			return errOutputClosed
		}
		return err
	}
}
