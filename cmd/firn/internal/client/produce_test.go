package client

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// fakeProducer acknowledges every record but those with the value "bad".
type fakeProducer struct{ records []*kgo.Record }

func (p *fakeProducer) Produce(_ context.Context, r *kgo.Record, done func(*kgo.Record, error)) {
	if string(r.Value) == "bad" {
		done(r, kgo.ErrRecordTimeout)
		return
	}
	p.records = append(p.records, r)
	done(r, nil)
}

func (*fakeProducer) Flush(context.Context) error { return nil }

const testLimit = 1 << 20

func TestLinesKeepEveryByteButTheirEndAndTheFilesMark(t *testing.T) {
	long := strings.Repeat("x", testLimit)
	var p fakeProducer
	written, err := produceLines(t.Context(), &p, strings.NewReader("\uFEFFa \r\n\n\xff\r\x00\r\r\n"+long+"\r\nlast\r"), ProduceOptions{}, testLimit)
	require.NoError(t, err)
	require.EqualValues(t, 5, written)
	for i, want := range []string{"a ", "", "\xff\r\x00\r", long, "last\r"} {
		require.Equal(t, []byte(want), p.records[i].Value)
		require.Nil(t, p.records[i].Key)
	}
}

func TestTheFirstSeparatorEndsTheKey(t *testing.T) {
	var p fakeProducer
	_, err := produceLines(t.Context(), &p, strings.NewReader("k::v::w\n::\n"), ProduceOptions{KeySeparator: []byte("::")}, testLimit)
	require.NoError(t, err)
	require.Equal(t, []*kgo.Record{{Key: []byte("k"), Value: []byte("v::w"), Partition: anyPartition}, {Key: []byte{}, Value: []byte{}, Partition: anyPartition}}, p.records)
}

func TestAFailureNamesItsLineAndEndsTheInput(t *testing.T) {
	// Nothing is ever written to this pipe, like a terminal that nobody types on.
	idle, writer := io.Pipe()
	defer writer.Close()
	for want, rest := range map[string]io.Reader{
		"not acknowledged":                 strings.NewReader("k:bad\nk:v\n"),
		`the key separator ":" is missing`: strings.NewReader("v\nk:v\n"),
		"too large":                        strings.NewReader(strings.Repeat("x", 2*testLimit)),
		"disk failed":                      io.MultiReader(strings.NewReader("k:half"), iotest.ErrReader(errors.New("disk failed"))),
		"not acknowledged, so":             io.MultiReader(strings.NewReader("k:bad\n"), idle),
	} {
		input := io.MultiReader(strings.NewReader("k:v\n"), rest)
		written, err := produceLines(t.Context(), &fakeProducer{}, input, ProduceOptions{KeySeparator: []byte(":")}, testLimit)
		require.ErrorContains(t, err, "line 2: "+want)
		require.ErrorContains(t, err, "(records written: 1)")
		require.EqualValues(t, 1, written)
	}
}
