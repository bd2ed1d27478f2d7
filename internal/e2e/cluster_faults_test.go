//go:build realparts

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAClusterUnderLoadLosesNothingToAnyFault(t *testing.T) {
	t.Parallel()
	gate := startUploadGate(t, startMinIO(t).Endpoint)
	c := newCluster(t, 3, true, inBucket(gate.URL, "cluster",
		"log.segment.bytes=65536", "offsets.topic.segment.bytes=16384", "transaction.state.log.segment.bytes=16384",
		"broker.session.timeout.ms=1500", "leader.imbalance.check.interval.seconds=1")...)
	c.start(1, 2, 3)
	l := newLoad(c)
	controller := func() int32 { return c.awaitQuorum(1, 1, 2, 3).leader }
	// Some faults take another course on the controller than on a node that only leads partitions.
	bystander := func() int32 { return others(controller())[0] }

	for _, fault := range []struct {
		name  string
		cause func()
	}{
		{"a leader is killed", func() { l.killAndReturn(bystander()) }},
		{"the controller is killed", func() { l.killAndReturn(controller()) }},
		{"a leader is paused in an upload", func() { l.pauseInAnUpload(gate) }},
		{"a leader is cut off", func() { l.cutOff(bystander()) }},
		{"the controller is cut off", func() { l.cutOff(controller()) }},
		{"a disk is wiped", func() { l.wipeAndReturn(controller()) }},
		{"all are killed", func() {
			c.kill(1, 2, 3)
			c.start(1, 2, 3)
		}},
		{"all are restarted in turn", func() {
			for id := int32(1); id <= 3; id++ {
				c.start(id)
				c.awaitHealth(1, 2, 3)
			}
		}},
	} {
		began := time.Now()
		t.Log(fault.name)
		l.during(fault.cause)
		healed := time.Since(began)
		l.audit()
		t.Logf("healed in %.1fs, audited by %.1fs: %d records, %d transactions and %d commits so far",
			healed.Seconds(), time.Since(began).Seconds(), l.acked.Load(), len(l.outcomes), l.commits.Load())
	}
}

// awaitLeadership waits until a node leads a part of every topic, as the placement means it to.
func (l *load) awaitLeadership(id int32) {
	l.t.Helper()
	until(l.t, "the node has its partitions", func() bool {
		for _, topic := range l.metadata(id).Topics {
			if slices.ContainsFunc(topic.Partitions, func(p partitionState) bool { return p.Replicas[0] == id && p.Leader != id }) {
				return false
			}
		}
		return true
	})
}

func (l *load) killAndReturn(id int32) {
	l.awaitLeadership(id)
	l.kill(id)
	l.awaitProgress()
	l.start(id)
}

// wipeAndReturn has the empty node lead again, so that it must know the producers and offsets too.
func (l *load) wipeAndReturn(id int32) {
	l.awaitLeadership(id)
	require.NoError(l.t, l.node(id).Wipe())
	l.awaitProgress()
	l.start(id)
	l.awaitLeadership(id)
}

// cutOff offers a record to the node while it takes itself for the leader, and later finds it in no log.
func (l *load) cutOff(id int32) {
	topic := fmt.Sprint("minority-", id)
	if len(l.topic(id, topic).Partitions) == 0 {
		l.streamOn(append([]int32{id}, others(id)...), topic)
	}
	l.awaitLeadership(id)
	l.Cut(int(id))
	for range 2 { // before it knows that it is alone, and after
		err := l.offer(id, topic, []byte("never acknowledged"))
		require.True(l.t, kerr.IsRetriable(err), "the minority answered an acks=all write with %v", err)
	}
	l.awaitProgress()
	l.Cut()
	l.awaitLeadership(id)
	l.awaitHealth(1, 2, 3)
	require.Empty(l.t, l.readAllReplicas(l.topic(id, topic), 0, false))
}

// pauseInAnUpload wakes a deposed leader with the news that its upload has succeeded,
// when its successor has uploaded the same records and released them.
func (l *load) pauseInAnUpload(gate *uploadGate) {
	id := l.topic(1, tieredTopic).Partitions[0].Replicas[0]
	l.awaitLeadership(id)
	held, release := gate.holdNext(deadline(l.t))
	defer release()
	until(l.t, "an upload is held", held)
	require.NoError(l.t, l.node(id).Pause())
	l.frozen.Store(l.node(id))
	witness := others(id)[0]
	successor := l.await(witness, tieredTopic, "another node leads", func(p partitionState) bool { return p.Leader > 0 && p.Leader != id }).Leader
	before := l.localSegments(successor, tieredTopic)
	until(l.t, "the successor has released those records", func() bool {
		return !slices.ContainsFunc(l.localSegments(successor, tieredTopic), func(name string) bool { return slices.Contains(before, name) })
	})
	l.awaitProgress()
	release()
	require.NoError(l.t, l.node(id).Resume())
	l.frozen.Store(nil)
	l.awaitLeadership(id)
}

// uploadGate stands before the bucket, and can hold back its answer to the last step of an upload.
type uploadGate struct {
	*httptest.Server
	hold atomic.Pointer[context.Context]
}

func startUploadGate(t *testing.T, endpoint string) *uploadGate {
	target, err := url.Parse(endpoint)
	require.NoError(t, err)
	index := regexp.MustCompile(`/` + tieredTopic + `/[^/]+/0/.*\.index$`)
	g, proxy := &uploadGate{}, httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy.ModifyResponse = func(resp *http.Response) error {
		if resp.Request.Method == http.MethodPut && index.MatchString(resp.Request.URL.Path) {
			if hold := g.hold.Swap(nil); hold != nil {
				<-(*hold).Done()
			}
		}
		return nil
	}
	g.Server = httptest.NewServer(proxy)
	t.Cleanup(g.Close)
	return g
}

// holdNext holds the next upload of the tiered topic's first partition.
func (g *uploadGate) holdNext(ctx context.Context) (held func() bool, release func()) {
	ctx, release = context.WithCancel(ctx)
	g.hold.Store(&ctx)
	return func() bool { return g.hold.Load() == nil }, release
}
