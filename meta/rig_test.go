package meta_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"firn/meta"
	"firn/meta/controller"
)

// store is a meta.Store that can be restarted. Its Store is nil while it is closed.
type store struct {
	*meta.Store
	t   *testing.T
	dir string
}

// newStore founds a cluster of one broker.
func newStore(t *testing.T) *store {
	t.Parallel()
	s := &store{t: t, dir: t.TempDir()}
	require.NoError(t, s.open())
	t.Cleanup(s.close)
	s.update(func(v *meta.View) (meta.Change, error) {
		return controller.Register(v, meta.Broker{ID: 1}, "cluster", nil), nil
	})
	return s
}

func (s *store) options() meta.Options {
	return meta.Options{Dir: s.dir, NodeID: 1, Log: slog.New(slog.NewTextHandler(s.t.Output(), nil))}
}

func (s *store) open() (err error) {
	s.Store, err = meta.Open(s.t.Context(), s.options())
	return err
}

func (s *store) close() {
	if s.Store != nil {
		require.NoError(s.t, s.Close())
		s.Store = nil
	}
}

func (s *store) restart() {
	s.close()
	require.NoError(s.t, s.open())
}

func (s *store) update(decide func(*meta.View) (meta.Change, error)) {
	require.NoError(s.t, s.Update(s.t.Context(), decide))
}

func (s *store) createTopic(name string, partitions int32) uuid.UUID {
	id := uuid.NewSHA1(uuid.Nil, fmt.Append(nil, name, s.View().Index))
	s.update(func(v *meta.View) (meta.Change, error) {
		return controller.CreateTopic(v, controller.NewTopic{ID: id, Name: name, Partitions: partitions, Replicas: -1})
	})
	return id
}

// upload adds the next ten offsets of a partition to the catalog.
func (s *store) upload(l controller.Leader) {
	s.update(func(v *meta.View) (meta.Change, error) {
		p, _ := v.Partition(l.Topic, l.Partition)
		base := max(p.Start, p.TieredEnd)
		return controller.CommitSegment(v, l, meta.Segment{Base: base, End: base + 10, Size: 100, Object: fmt.Sprint("<", base, ">")}, v.Index)
	})
}

// churn makes changes of every kind.
func (s *store) churn(rng *rand.Rand, changes int) {
	for range changes {
		name := fmt.Sprint("t", rng.IntN(3))
		topic := s.View().Topic(name)
		if topic == nil {
			s.createTopic(name, 1+rng.Int32N(2))
			continue
		}
		l := controller.Leader{Topic: topic.ID, Partition: rng.Int32N(int32(len(topic.Partitions)))}
		var change meta.Change
		var err error
		switch rng.IntN(16) {
		case 0:
			change.DropTopic(topic.ID)
		case 1:
			change.PutTopic(meta.Topic{ID: topic.ID, Name: name, Configs: map[string]string{"k": fmt.Sprint(rng.Int())}})
		case 2:
			change.PutDefaults([]string{"", "1"}[rng.IntN(2)], map[string]string{"k": fmt.Sprint(rng.Int())})
		case 3:
			change, err = controller.GrowTopic(s.View(), name, int32(len(topic.Partitions)+1), nil)
		case 4, 5:
			change, err = controller.AdvanceStart(s.View(), l, topic.Partitions[l.Partition].Start+rng.Int64N(25), s.Segments(l.Topic, l.Partition, 0))
		default:
			s.upload(l)
		}
		s.update(func(*meta.View) (meta.Change, error) { return change, err })
	}
}

// contents is all that a store's users can see of it.
type contents struct {
	meta.Position
	Published meta.Publication
	Cluster   meta.Cluster
	Brokers   map[int32]meta.Broker
	Defaults  map[string]map[string]string
	Topics    map[string]topicContents
}

type topicContents struct {
	meta.Topic
	Segments []meta.Segment
}

func (s *store) contents() contents {
	v := s.View()
	c := contents{v.Position, v.Published, v.Cluster, v.Brokers, v.Defaults, map[string]topicContents{}}
	for t := range v.Topics() {
		topic := topicContents{Topic: *t}
		for p := range t.Partitions {
			topic.Segments = append(topic.Segments, s.segments(t.ID, int32(p), 0)...)
		}
		c.Topics[t.Name] = topic
	}
	return c
}

func (s *store) segments(topic uuid.UUID, partition int32, offset int64) (all []meta.Segment) {
	for segment, err := range s.Segments(topic, partition, offset) {
		require.NoError(s.t, err)
		all = append(all, segment)
	}
	return all
}
