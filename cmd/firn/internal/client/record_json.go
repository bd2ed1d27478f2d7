package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// JSONRecord is a record as consume prints it and produce reads it.
type JSONRecord struct {
	Partition *int32      `json:"partition"`
	Offset    int64       `json:"offset"`
	Timestamp *int64      `json:"timestamp"`
	Key       jsonBytes   `json:"key"`
	Value     jsonBytes   `json:"value"`
	Headers   jsonHeaders `json:"headers"`
}

type jsonHeader struct {
	Key   jsonBytes `json:"key"`
	Value jsonBytes `json:"value"`
}

// ToJSON loses nothing of a record but its topic.
func ToJSON(r *kgo.Record) JSONRecord {
	headers := make(jsonHeaders, len(r.Headers))
	for i, h := range r.Headers {
		headers[i] = jsonHeader{append(jsonBytes{}, h.Key...), h.Value}
	}
	return JSONRecord{&r.Partition, r.Offset, new(r.Timestamp.UnixMilli()), r.Key, r.Value, headers}
}

// jsonBytes gives null, text and binary a JSON type each, so that none can be taken for another.
type jsonBytes []byte

type binaryValue struct {
	Base64 []byte `json:"base64"`
}

func (b jsonBytes) MarshalJSON() ([]byte, error) {
	var value any = binaryValue{b}
	if b == nil {
		value = nil
	} else if utf8.Valid(b) {
		value = string(b)
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return out.Bytes(), err
}

// UnmarshalJSON takes any other JSON value for its own text.
func (b *jsonBytes) UnmarshalJSON(data []byte) error {
	var text *string
	var object map[string]json.RawMessage
	switch {
	case json.Unmarshal(data, &text) == nil:
		if *b = nil; text != nil {
			*b = append(jsonBytes{}, *text...)
		}
	case json.Unmarshal(data, &object) == nil && len(object) == 1 && object["base64"] != nil:
		var binary binaryValue
		err := json.Unmarshal(data, &binary)
		*b = binary.Base64
		return err
	default:
		*b = slices.Clone(data)
	}
	return nil
}

type jsonHeaders []jsonHeader

// UnmarshalJSON also takes an object, whose headers come in the order of their names.
func (h *jsonHeaders) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return decodeStrictly(data, (*[]jsonHeader)(h))
	}
	var byName map[string]jsonBytes
	err := json.Unmarshal(data, &byName)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		*h = append(*h, jsonHeader{jsonBytes(name), byName[name]})
	}
	return err
}

func decodeStrictly(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	} else if _, err := decoder.Token(); err != io.EOF {
		return errors.New("more follows the record")
	}
	return nil
}

// earliestMillis is in 1973. Smaller timestamps look like seconds.
const earliestMillis, latestSeconds = 100_000_000_000, 1_000_000_000

// readJSON lays a line over the record that the flags describe.
func readJSON(line []byte, r *kgo.Record) (partition *int32, _ error) {
	in := JSONRecord{Key: r.Key}
	var present struct{ Value, Offset json.RawMessage } // a line with an offset is a copy of a record
	err := decodeStrictly(line, &in)
	switch {
	case !utf8.Valid(line):
		return nil, errors.New(`it is not UTF-8; convert the file, or give binary data as {"base64": "..."}`)
	case err == nil && (json.Unmarshal(line, &present) != nil || present.Value == nil):
		err = errors.New(`it has no "value"`) // and a null one would delete its key
		fallthrough
	case err != nil:
		return nil, fmt.Errorf(`%w; give one record a line, such as {"key": "k", "value": "v"}, or leave out --json to write each line as it is`, err)
	case present.Offset == nil && in.Timestamp != nil && *in.Timestamp >= latestSeconds && *in.Timestamp < earliestMillis:
		return nil, fmt.Errorf("the timestamp %d looks like seconds; give milliseconds", *in.Timestamp)
	case in.Timestamp != nil:
		r.Timestamp = time.UnixMilli(*in.Timestamp)
	}
	r.Key, r.Value, r.Headers = in.Key, in.Value, slices.Clip(r.Headers)
	for _, h := range in.Headers {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(h.Key), Value: h.Value})
	}
	return in.Partition, nil
}
