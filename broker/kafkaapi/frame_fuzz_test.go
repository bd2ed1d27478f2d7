package kafkaapi

import (
	"bufio"
	"bytes"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// filled gives every list of a request one item, so that a seed reaches all its parts.
func filled(v reflect.Value) {
	switch v.Kind() {
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		filled(v.Index(0))
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				filled(field)
			}
		}
	}
}

func FuzzFrame(f *testing.F) {
	served := map[kmsg.Key]api{}
	for _, a := range apis() {
		served[a.key] = a
		for _, version := range []int16{a.min, (a.min + a.max) / 2, a.max} {
			req := a.key.Request()
			filled(reflect.ValueOf(req).Elem())
			req.SetVersion(version)
			f.Add(kmsg.NewRequestFormatter(kmsg.FormatterClientID("fuzz")).AppendRequest(nil, req, 1))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		size, key, err := peekFrame(bufio.NewReader(bytes.NewReader(data)), 1<<20)
		a, ok := served[key]
		if err != nil || !ok || size > len(data) {
			return
		}
		h, req, err := decodeRequest(data[:size], a)
		if err != nil {
			require.Nil(t, req)
			return
		}
		require.LessOrEqual(t, countElements(reflect.ValueOf(req)), size, "the limit on bytes must bound the items")
		body, again := req.AppendTo(nil), key.Request()
		again.SetVersion(h.version)
		require.NoError(t, again.ReadFrom(body))
		if key == kmsg.Produce {
			require.NoError(t, checkProduce(kbin.Reader{Src: body}, h.version, req.IsFlexible()), "the count must follow the format")
		}
	})
}
