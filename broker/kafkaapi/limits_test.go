package kafkaapi_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/ingest/batch/batchtest"
)

func (c *client) isServed() bool {
	_, err := c.Write(kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.ApiVersionsRequest{NodeID: -1}, 1))
	if err == nil {
		_, err = c.Read(make([]byte, 4096))
	}
	return err == nil
}

func TestConnectionsPastALimitAreRefusedUntilOneEnds(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"max.connections=2", "max.connections.per.ip=2"} {
		n := startFirn(t, limit)
		first, second := n.dial(), n.dial()
		require.True(t, first.isServed() && second.isServed())
		n.dial().requireClosed()
		require.NoError(t, first.Close())
		until(t, "its place is free", func() bool { return n.dial().isServed() })
		require.True(t, second.isServed())
	}
}

func TestAnOversizedRequestClosesOnlyItsConnection(t *testing.T) {
	t.Parallel()
	n := startFirn(t)
	bystander := n.dial()
	topic := bystander.topic(1)
	for _, version := range []int16{2, 8, 9, 13} {
		req := produceRequest(version, topic, 1, nil)
		req.Topics[0].Partitions = slices.Repeat(req.Topics[0].Partitions, 1000)
		require.Len(t, ask[*kmsg.ProduceResponse](bystander, req).Topics[0].Partitions, 1000)
		req.Topics[0].Partitions = slices.Repeat(req.Topics[0].Partitions, 101)
		c := n.dial()
		c.send(req)
		c.requireClosed()
	}
	for _, groups := range [][]string{make([]string, 100_001), slices.Repeat([]string{strings.Repeat("g", 30_000)}, 100)} {
		c := n.dial()
		_, _ = c.Write(kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.DescribeGroupsRequest{Groups: groups}, 1)) // it may be cut short
		c.requireClosed()
	}
	repeats := &kmsg.DescribeConfigsRequest{Resources: slices.Repeat([]kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic.name}}, 20_000)}
	require.Len(t, ask[*kmsg.DescribeConfigsResponse](bystander, repeats).Resources, 1)
}

func TestStalledSendersGiveWayAndBusyOnesAllGetThrough(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	n := startFirn(t, "queued.max.request.bytes=16777216")
	topic := n.dial().topic(1, "sync.before.ack=false")
	half := append(binary.BigEndian.AppendUint32(nil, size), make([]byte, size/2)...)
	var stalling sync.WaitGroup
	for range 12 {
		c := n.dial()
		stalling.Go(func() { _, _ = c.Write(half) })
	}
	stalling.Wait()

	req := produceRequest(11, topic, 0, batchtest.Of(strings.Repeat("v", size/2)))
	var producers sync.WaitGroup
	for range 40 {
		c := n.dial()
		producers.Go(func() { assert.Zero(t, c.produce(req).ErrorCode) })
	}
	producers.Wait()
	require.EqualValues(t, 40, n.dial().end(topic))
}

func TestTheClustersPartitionsAreBounded(t *testing.T) {
	t.Parallel()
	c := startFirn(t, "max.partitions=3").dial()
	topic := c.topic(3)
	is(t, kerr.PolicyViolation, c.create(newTopic(newName(), 1))[0].ErrorCode)
	grow := &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic.name, Count: 4}}}
	is(t, kerr.PolicyViolation, ask[*kmsg.CreatePartitionsResponse](c, grow).Topics[0].ErrorCode)
	implicit := &kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{{Topic: new("implicit")}}}
	is(t, kerr.PolicyViolation, ask[*kmsg.MetadataResponse](c, implicit).Topics[0].ErrorCode)
	is(t, nil, ask[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"}).ErrorCode)
}
