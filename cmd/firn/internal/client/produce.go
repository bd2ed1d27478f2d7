package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// The least batch limit that franz-go takes, and the most that fits its default request size.
	minBatchBytes, maxBatchBytes = 512, 96 << 20
	bufferBytes                  = 32 << 20
	// blindBatchBytes is the Java client's limit, for a user who may write to a topic but not read its settings.
	blindBatchBytes = 1 << 20
	// creationTimeout is how long an automatically created topic has to appear.
	creationTimeout = 3 * time.Second
)

// ProduceOptions say how lines become records.
type ProduceOptions struct {
	Topic string
	// Key is every record's key, unless KeySeparator is set to split each line into key and value.
	Key, KeySeparator []byte
	Headers           []kgo.RecordHeader
	// Partition is nil to choose by key, as the Java client does.
	Partition *int32
	Codec     kgo.CompressionCodec
	// Timeout is how long a record may wait for its acknowledgement.
	Timeout time.Duration
	// JSON means that each line is a JSONRecord. With Repartition its partition is passed over.
	JSON, Repartition bool

	partitions int
}

// Produce writes a record for each line of input and returns how many were
// acknowledged. It stops reading at the first failure, which its error names by line.
func (c *Client) Produce(ctx context.Context, input io.Reader, o ProduceOptions) (int64, error) {
	var err error
	if o.partitions, err = c.ensureTopic(ctx, o.Topic); err != nil {
		return 0, err
	}
	limit, err := c.batchLimit(ctx, o.Topic)
	if err != nil {
		return 0, err
	}
	opts := []kgo.Opt{
		kgo.ProducerBatchCompression(o.Codec),
		kgo.ProducerBatchMaxBytes(int32(limit)),
		kgo.MaxBufferedBytes(max(bufferBytes, limit)),
		kgo.RecordDeliveryTimeout(o.Timeout),
		// Without this, a broker that dies with a request in flight is waited for without end.
		kgo.AllowIdempotentProduceCancellation(),
		kgo.RecordPartitioner(chosenOrAsJava{kgo.StickyKeyPartitioner(nil)}),
	}
	if o.Partition != nil {
		if err := checkPartition(o.Topic, *o.Partition, o.partitions); err != nil {
			return 0, err
		}
	}
	producer, err := c.open(opts...)
	if err != nil {
		return 0, err
	}
	defer producer.Close()
	return produceLines(ctx, producer, input, o, limit)
}

// ensureTopic has the broker create the topic if it is missing, and returns its number of partitions.
func (c *Client) ensureTopic(ctx context.Context, topic string) (int, error) {
	wanted := kmsg.NewMetadataRequestTopic()
	wanted.Topic = &topic
	req := kmsg.NewPtrMetadataRequest()
	req.Topics, req.AllowAutoTopicCreation = append(req.Topics, wanted), true
	for deadline := time.Now().Add(creationTimeout); ; time.Sleep(50 * time.Millisecond) {
		resp, err := req.RequestWith(ctx, c.kafka)
		if err != nil || len(resp.Topics) == 0 {
			return 0, topicError(topic, cmp.Or(err, errNoAnswer), "")
		}
		err = kerr.ErrorForCode(resp.Topics[0].ErrorCode)
		switch {
		case kerr.IsRetriable(err) && time.Now().Before(deadline):
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			return 0, fmt.Errorf("topic %q %w and the broker did not create it; run `firn topic create %[1]s`", topic, ErrNotFound)
		default:
			return len(resp.Topics[0].Partitions), topicError(topic, err, "")
		}
	}
}

// batchLimit follows the topic, so that long lines pass where it allows them and batches fit where it is strict.
func (c *Client) batchLimit(ctx context.Context, topic string) (int, error) {
	configs, err := c.configs(ctx, topic)
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return blindBatchBytes, nil
	}
	limit := maxBatchBytes
	for _, config := range configs {
		if config.Key == "max.message.bytes" {
			limit, err = strconv.Atoi(config.MaybeValue())
		}
	}
	return min(max(limit, minBatchBytes), maxBatchBytes), err
}

// A producer is the part of *kgo.Client that produceLines uses.
type producer interface {
	Produce(context.Context, *kgo.Record, func(*kgo.Record, error))
	Flush(context.Context) error
}

func produceLines(ctx context.Context, p producer, input io.Reader, o ProduceOptions, limit int) (int64, error) {
	// Only reading is ever cancelled. What has been read is seen through, so that the count is true.
	sending := context.WithoutCancel(ctx)
	reading, stop := context.WithCancel(ctx)
	defer stop()
	tally := tally{stop: stop}
	lines, longest := bufio.NewReader(transform.NewReader(interruptible(reading, input), unicode.BOMOverride(transform.Nop))), limit
	if o.JSON {
		longest *= len(`\u0000`)
	}
	for n := int64(1); ; n++ {
		line, err := readLine(lines, longest)
		if errors.Is(err, io.EOF) {
			break
		} else if err == nil && o.JSON && len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var record *kgo.Record
		if err = cmp.Or(context.Cause(reading), err); err == nil {
			record, err = o.record(line)
		}
		if err != nil {
			tally.add(n, err)
			break
		}
		p.Produce(sending, record, func(_ *kgo.Record, err error) { tally.add(n, deliveryError(err)) })
		if len(line) > limit/2 {
			// It may not fit a batch. Learn that before any later line is sent.
			_ = p.Flush(sending)
		}
	}
	_ = p.Flush(sending) // It fails only when its context ends.
	return tally.result(limit)
}

func (o ProduceOptions) record(line []byte) (*kgo.Record, error) {
	r := &kgo.Record{Topic: o.Topic, Key: o.Key, Value: line, Headers: o.Headers, Partition: anyPartition}
	if o.JSON {
		partition, err := readJSON(line, r)
		if err != nil {
			return nil, err
		}
		if partition != nil && o.Partition == nil && !o.Repartition {
			if err := checkPartition(o.Topic, *partition, o.partitions); err != nil {
				return nil, fmt.Errorf("%w; give --repartition to choose by key", err)
			}
			r.Partition = *partition
		}
	}
	if o.Partition != nil {
		r.Partition = *o.Partition
	}
	if len(o.KeySeparator) > 0 {
		var found bool
		if r.Key, r.Value, found = bytes.Cut(line, o.KeySeparator); !found {
			return nil, fmt.Errorf("the key separator %q is missing", o.KeySeparator)
		}
	}
	return r, nil
}

// deliveryError marks every failure but the broker's outright refusal as leaving the record's fate open.
func deliveryError(err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*kerr.Error](err); ok && !refusal.Retriable {
		return err
	}
	return fmt.Errorf("not acknowledged, so it and later lines may or may not be stored: %w", err)
}

// A tally counts the records that were written and keeps the earliest line that was not.
type tally struct {
	stop func()

	mu            sync.Mutex
	written, line int64
	err           error
}

func (t *tally) add(line int64, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case err == nil:
		t.written++
	case t.err == nil || line < t.line:
		t.line, t.err = line, err
		t.stop()
	}
}

func (t *tally) result(limit int) (int64, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := t.err
	switch {
	case err == nil:
		return t.written, nil
	case errors.Is(err, errLineTooLong), errors.Is(err, kerr.MessageTooLarge):
		err = fmt.Errorf("too large for a batch of %d bytes; shorten it or raise the topic's max.message.bytes", limit)
		if limit == blindBatchBytes {
			err = fmt.Errorf("%w, which is followed only for a user with DescribeConfigs on the topic", err)
		}
	}
	return t.written, fmt.Errorf("line %d: %w (records written: %d)", t.line, err, t.written)
}
