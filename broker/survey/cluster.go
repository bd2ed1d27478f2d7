package survey

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"firn/internal/config"
	"firn/internal/peer"
	"firn/meta"
	"firn/tiering"
	"firn/tiering/bucket"
)

const (
	callNode peer.Method[struct{}, Node] = "survey.node"

	month = 730 * time.Hour
	gib   = 1 << 30
	// settling is the least time over which a node's requests are spread, since a start makes many.
	settling = 10 * time.Minute
)

// Node is what a broker says of itself.
type Node struct {
	tiering.Report
	Bucket bucket.Usage
	// Outage is how long the bucket has given it nothing but errors.
	Outage   time.Duration
	Uptime   time.Duration
	Isolated bool
	History  []Rates
}

func (s *Survey) ownReport(context.Context, struct{}) (Node, error) {
	n := Node{Report: s.o.Logs.Report(), Bucket: s.o.Bucket.Usage(), Uptime: time.Since(s.started), Isolated: s.o.Logs.Isolated(), History: s.history.get()}
	if n.Bucket.Failure != "" {
		n.Outage = time.Since(n.Bucket.FailingSince)
	}
	return n, nil
}

// Broker is a registered node. Node is zero unless it has Answered.
type Broker struct {
	Node
	ID                                  int32
	Address, Rack                       string
	Answered, Fenced, Voter, Controller bool
	Replicas, Leaders                   int
}

// Partitions are counts by condition. Each of the last three is a subset of the one before.
type Partitions struct{ All, UnderReplicated, BelowMinimum, Offline int }

func (c *Partitions) add(p meta.Partition) {
	switch c.All++; {
	case p.Leader == meta.NoLeader:
		c.Offline++
		fallthrough
	case len(p.ISR) < p.Quorum():
		c.BelowMinimum++
		fallthrough
	case len(p.ISR) < p.Factor():
		c.UnderReplicated++
	}
}

// Cluster is the state of the whole.
type Cluster struct {
	ID            string
	Settings      config.Bucket
	HasController bool
	Brokers       []Broker
	Topics        int
	Partitions    Partitions
	// BucketBytes is the size of the segments in the catalog.
	BucketBytes int64
	// Total adds the brokers' figures up, and has the worst of their times.
	Total Node
	Bill  Bill
}

// Bill is the estimate for a month.
type Bill struct{ Storage, Writes, Reads float64 }

// Sum is the whole bill.
func (b Bill) Sum() float64 { return b.Storage + b.Writes + b.Reads }

// Cluster asks every broker.
func (s *Survey) Cluster(ctx context.Context) Cluster {
	return s.cluster(askEach(ctx, s, callNode, toAll(s.o.Meta.View(), struct{}{})))
}

func (s *Survey) cluster(nodes map[int32]Node) Cluster {
	v := s.o.Meta.View()
	leader, known := s.o.Meta.Quorum().Leader()
	c := Cluster{ID: v.Cluster.ID, Settings: s.o.Config.Bucket, HasController: known && !s.o.Logs.Isolated()}
	replicas, leaders := map[int32]int{}, map[int32]int{}
	for t := range v.Topics() {
		if !meta.Internal(t.Name) {
			c.Topics++
		}
		for _, p := range t.Partitions {
			c.Partitions.add(p)
			c.BucketBytes += p.TieredBytes
			leaders[p.Leader]++
			for _, id := range p.Replicas {
				replicas[id]++
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(v.Brokers)) {
		r := v.Brokers[id]
		b := Broker{ID: id, Rack: r.Rack, Fenced: r.Fenced, Voter: r.Voter, Controller: c.HasController && leader.Node == id, Replicas: replicas[id], Leaders: leaders[id]}
		if at, ok := r.Endpoints[s.o.Config.Listeners[0].Name]; ok {
			b.Address = net.JoinHostPort(at.Host, strconv.Itoa(int(at.Port)))
		}
		if b.Node, b.Answered = nodes[id]; b.Answered {
			c.add(b.Node)
		}
		c.Brokers = append(c.Brokers, b)
	}
	c.Bill.Storage, c.Total.History = float64(c.BucketBytes)/gib*c.Settings.Prices.Storage, sum(c.Brokers)
	return c
}

func (c *Cluster) add(n Node) {
	t := &c.Total
	t.LocalBytes, t.Disk.Total, t.Disk.Free = t.LocalBytes+n.LocalBytes, t.Disk.Total+n.Disk.Total, t.Disk.Free+n.Disk.Free
	t.Cache.Bytes, t.Cache.Limit = t.Cache.Bytes+n.Cache.Bytes, t.Cache.Limit+n.Cache.Limit
	t.Cache.Hits, t.Cache.Misses = t.Cache.Hits+n.Cache.Hits, t.Cache.Misses+n.Cache.Misses
	t.Bucket.Reads, t.Bucket.ReadTime = t.Bucket.Reads+n.Bucket.Reads, t.Bucket.ReadTime+n.Bucket.ReadTime
	if t.Lag = max(t.Lag, n.Lag); n.Point.After(t.Point) {
		t.Point = n.Point
	}
	if n.Outage > t.Outage {
		t.Outage, t.Bucket.Failure = n.Outage, n.Bucket.Failure
	}
	thousandsPerMonth := float64(month) / float64(max(n.Uptime, settling)) / 1000
	c.Bill.Writes += float64(n.Bucket.Writes) * thousandsPerMonth * c.Settings.Prices.Writes
	c.Bill.Reads += float64(n.Bucket.Reads) * thousandsPerMonth * c.Settings.Prices.Reads
}

// Finding is something that is wrong.
type Finding struct {
	// Critical means that records are at risk, or that clients are refused.
	Critical bool
	Text     string
}

// briefOutage is how long the bucket may fail before that is worth telling.
const briefOutage = 10 * time.Second

// Behind reports whether the bucket trails by more than it may.
func (c Cluster) Behind() bool { return c.Settings.MaxLag > 0 && c.Total.Lag > c.Settings.MaxLag }

// Findings lists what is wrong, the critical first.
func (c Cluster) Findings() (findings []Finding) {
	const critical, warning = true, false
	find := func(critical, holds bool, format string, args ...any) {
		if holds {
			findings = append(findings, Finding{critical, fmt.Sprintf(format, args...)})
		}
	}
	p := c.Partitions
	find(critical, !c.HasController, "No controller answers, so nothing can be written. Most voters must be up.")
	find(critical, p.Offline > 0, "Partitions without a leader: %d.", p.Offline)
	find(critical, p.BelowMinimum > p.Offline, "Partitions with too few replicas in sync to take writes: %d.", p.BelowMinimum-p.Offline)
	find(critical, c.Behind(), "The bucket is %s behind, and may be %s. Newer records are only on the brokers' disks.", c.Total.Lag.Round(time.Second), c.Settings.MaxLag)
	find(critical, c.Total.Outage > briefOutage, "The bucket has failed for %s: %s", c.Total.Outage.Round(time.Second), c.Total.Bucket.Failure)
	for _, b := range c.Brokers {
		find(critical, b.Full, "The disk of broker %d is full, so its producers wait.", b.ID)
	}
	find(warning, p.UnderReplicated > p.BelowMinimum, "Partitions with a replica out of sync: %d.", p.UnderReplicated-p.BelowMinimum)
	for _, b := range c.Brokers {
		find(warning, b.Fenced, "Broker %d is out of service.", b.ID)
		find(warning, !b.Fenced && !b.Answered, "Broker %d does not answer.", b.ID)
		find(warning, b.Failed > 0, "Replicas that are out of service on broker %d: %d. Its log says why.", b.ID, b.Failed)
		find(warning, b.Short && !b.Full, "The disk of broker %d is short, so segments leave it early.", b.ID)
	}
	return findings
}
