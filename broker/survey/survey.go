// Package survey gathers, on any node, what the whole cluster knows of itself:
// for the console, and for this node's metrics. It changes nothing.
//
// Invariants:
//   - A node that does not answer soon is reported as silent, and holds nothing up.
//   - A caller gets only what the ACLs would show a Kafka client.
package survey

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/otel/metric"

	"firn/broker/auth"
	"firn/broker/kafkaapi"
	"firn/internal/config"
	"firn/internal/peer"
	"firn/meta"
	"firn/meta/group"
	"firn/tiering"
	"firn/tiering/bucket"
)

// callTimeout bounds a question to another node, but for one that reads records.
const callTimeout = 2 * time.Second

var errStopping = errors.New("the broker is stopping")

// Options are the parts of a node that a Survey looks at.
type Options struct {
	Config     *config.Broker
	Meta       *meta.Store
	Logs       *tiering.Store
	Groups     *group.Coordinator
	Bucket     *bucket.Meter
	Traffic    *kafkaapi.Traffic
	Authorizer *auth.Authorizer
	Meter      metric.Meter
}

// Survey is one node's part: it answers the others, and asks them.
type Survey struct {
	o       Options
	started time.Time
	history history
	trends  trends

	running context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	// answering is shared by whatever uses the stores, which close after this.
	answering sync.RWMutex
}

// Start answers other nodes and feeds the metrics until Close.
func Start(o Options) *Survey {
	s := &Survey{o: o, started: time.Now()}
	s.running, s.stop = context.WithCancel(context.Background())
	serve(s, callNode, s.ownReport)
	serve(s, callLayouts, s.ownLayouts)
	serve(s, callEnds, s.ownEnds)
	serve(s, callGroups, s.ownGroups)
	serve(s, callRecords, s.ownRecords)
	s.registerMetrics()
	s.workers.Go(s.keepHistory)
	return s
}

// Close returns once the stores are no longer in use.
func (s *Survey) Close() {
	s.stop()
	s.workers.Wait()
	s.answering.Lock()
	defer s.answering.Unlock()
}

func serve[Request, Response any](s *Survey, method peer.Method[Request, Response], answer func(context.Context, Request) (Response, error)) {
	method.Handle(s.o.Meta.Peers(), func(ctx context.Context, req Request) (none Response, _ error) {
		s.answering.RLock()
		defer s.answering.RUnlock()
		if s.running.Err() != nil {
			return none, errStopping
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.running, cancel)()
		return answer(ctx, req)
	})
}

// askEach asks some brokers side by side, and returns the answers of those that gave one.
func askEach[Request, Response any](ctx context.Context, s *Survey, method peer.Method[Request, Response], requests map[int32]Request) map[int32]Response {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answers := map[int32]Response{}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for id, req := range requests {
		calls.Go(func() {
			if answer, err := method.Call(ctx, s.o.Meta.Peers(), s.o.Meta.View().Brokers[id].Peer(), req); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[id] = answer
			}
		})
	}
	calls.Wait()
	return answers
}

// toAll addresses a request to every broker that is in service.
func toAll[Request any](v *meta.View, req Request) map[int32]Request {
	requests := map[int32]Request{}
	for id, b := range v.Brokers {
		if !b.Fenced {
			requests[id] = req
		}
	}
	return requests
}

func (s *Survey) onTopic(who auth.Caller, op kmsg.ACLOperation, name string) bool {
	return s.o.Authorizer.Allows(who, op, auth.Resource{Type: kmsg.ACLResourceTypeTopic, Name: name})
}
