//go:build realparts

package compat

import (
	"fmt"
	"hash/crc32"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	// Prose is each broker's own, and so are the ids of disks.
	prose = regexp.MustCompile(`ErrorMessage$|ErrMessage$|Documentation$|DirectoryID$|UnknownTags$|^\w+\.Version$`)
	// Of these only the sign counts, or whether they are empty: two runs of one broker differ in them too.
	arbitrary = regexp.MustCompile(`Port$|ClusterID$|ControllerID$|ProducerID$|MemberID$|SessionID$|` +
		`^FindCoordinator.*NodeID$|^JoinGroup.LeaderID$|^DescribeLogDirs.*(Dir|Size|Bytes)$|` +
		`^DescribeQuorum.*(ID|Epoch|Watermark|Offset|Timestamp)$|^ConsumerGroup.*Epoch$`)
)

// render writes a reply as a line for each value, with lists in an order of their own.
func (s *side) render(resp kmsg.Response) []string {
	if resp == nil {
		return []string{closed}
	}
	if list, ok := resp.(*kmsg.ListGroupsResponse); ok {
		list.Groups = slices.DeleteFunc(list.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return !s.only[g.Group] })
	}
	return s.lines(kmsg.NameForKey(resp.Key()), reflect.ValueOf(resp).Elem())
}

func (s *side) lines(path string, v reflect.Value) (lines []string) {
	line := func(value any) []string { return []string{fmt.Sprint(path, "=", value)} }
	switch {
	case prose.MatchString(path), s.omit != "" && regexp.MustCompile(s.omit).MatchString(path):
	case v.Kind() == reflect.Pointer && v.IsNil():
		return line("null")
	case v.Kind() == reflect.Pointer:
		return s.lines(path, v.Elem())
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			lines = append(lines, s.lines(path+"."+field.Name, value)...)
		}
	case strings.HasSuffix(path, "ErrorCode") && v.Int() != 0:
		return line(kerr.TypedErrorForCode(int16(v.Int())).Message)
	case strings.HasSuffix(path, "RecordBatches"):
		return line(s.batches(v.Bytes()))
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8 && !strings.HasSuffix(path, ".Replicas"):
		var items [][]string
		for _, item := range v.Seq2() {
			items = append(items, s.lines(path, item))
		}
		slices.SortFunc(items, slices.Compare)
		for i, item := range items {
			for _, text := range item {
				lines = append(lines, strings.Replace(text, path, fmt.Sprint(path, "[", i, "]"), 1))
			}
		}
	case v.CanInt() && arbitrary.MatchString(path):
		return line(sign(path, v.Int()))
	case v.CanInt():
		return line(s.number(v.Int()))
	case v.Comparable() && s.aliases[v.Interface()] != "":
		return line(s.aliases[v.Interface()])
	case (arbitrary.MatchString(path) || v.Kind() == reflect.Array) && !v.IsZero():
		return line("some")
	default:
		return line(v.Interface())
	}
	return lines
}

func sign(path string, n int64) int64 {
	if n == 0 && strings.HasSuffix(path, "ProducerID") {
		return 1
	}
	return min(n, 1)
}

// number hides a time that a broker took from its clock.
func (s *side) number(n int64) any {
	if time.Since(time.UnixMilli(n)).Abs() < 30*time.Minute {
		return "now"
	}
	return n
}

func (s *side) batches(data []byte) (text []string) {
	for len(data) > 0 {
		var b kmsg.RecordBatch
		if b.ReadFrom(data) != nil {
			return append(text, "part of a batch")
		}
		text = append(text, fmt.Sprint(b.FirstOffset, b.LastOffsetDelta, b.PartitionLeaderEpoch, b.Attributes, s.number(b.MaxTimestamp),
			b.ProducerID >= 0, b.ProducerEpoch, b.FirstSequence, b.NumRecords, crc32.ChecksumIEEE(b.Records)))
		data = data[12+b.Length:]
	}
	return text
}
