package kafkaapi_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"firn/ingest/batch/batchtest"
)

func TestOneGroupTransactionalIDOrProducerTooManyIsAPolicyViolation(t *testing.T) {
	t.Parallel()
	c := startFirn(t, "max.groups=1", "max.transactional.ids=1", "max.producers.per.partition=1").dial()
	topic := c.topic(1)

	first, second := c.group("first"), c.group("second")
	is(t, nil, first.commit(9, outsider(), topic, 0, 1))
	is(t, kerr.PolicyViolation, second.commit(9, outsider(), topic, 0, 1))
	is(t, nil, first.remove())
	is(t, nil, second.commit(9, outsider(), topic, 0, 1))

	known := c.transactor(topic, "first", 60_000)
	is(t, kerr.PolicyViolation, (&transactor{client: c, name: "second", id: -1, epoch: -1}).init(4, 60_000))
	is(t, nil, known.init(4, 60_000))

	send := func(producer int64, sequence int32) int16 {
		records := batchtest.Spec{Records: batchtest.Records("v"), Producer: &batchtest.Producer{ID: producer, Sequence: sequence}}.Build()
		return c.produce(produceRequest(11, topic, 0, records)).ErrorCode
	}
	is(t, nil, send(1, 0))
	is(t, kerr.PolicyViolation, send(2, 0))
	is(t, nil, send(1, 1))
}
