package cut

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"firn/ingest"
	"firn/meta"
	"firn/tiering/point"
)

// draft is a point in the making. Its methods decide, and do no I/O.
type draft struct {
	*point.Point
	cut    *cut
	orders map[int32][]Order
	// lack is the first reason why it is partial.
	lack error
}

// continuable reports whether the tails behind a mark hold all that the catalog does not.
func continuable(m point.Mark, p meta.Partition) bool {
	return !m.Untiered && !m.Damaged && m.Start <= p.Covered() && (len(m.Segments) == 0 || m.Segments[len(m.Segments)-1].End <= p.Covered())
}

// continues reports whether the noted log is the one that a mark was made of.
func continues(m point.Mark, p meta.Partition, n Note) bool {
	return continuable(m, p) && (m.End <= p.Covered() || m.End <= n.End && m.Epochs.At(m.End-1) == n.Epochs.At(m.End-1))
}

// carried returns a mark as it stands under a later catalog.
func carried(m point.Mark, p meta.Partition) point.Mark {
	if m.End <= p.Covered() {
		return point.Mark{End: p.Covered(), Since: m.Since, Final: m.Final, Untiered: m.Untiered, GivenUp: m.GivenUp}
	}
	if continuable(m, p) {
		m.Start, m.Segments, m.Stable = 0, nil, 0
	}
	return m
}

// newDraft carries the base's marks over, and orders what the cut has beyond them.
func newDraft(base *point.Point, c *cut) *draft {
	d := &draft{cut: c, orders: map[int32][]Order{}, lack: c.flaw, Point: &point.Point{
		Cluster: c.view.Cluster.ID, Round: c.round, Time: c.time.UTC(),
		Published: c.view.Published, Edits: c.edits, Pinned: c.view.Position,
		Marks: map[uuid.UUID][]point.Mark{}, Tails: slices.Clip(base.Tails),
	}}
	for _, t := range slices.SortedFunc(c.view.Topics(), func(a, b *meta.Topic) int { return cmp.Compare(a.Name, b.Name) }) {
		d.Marks[t.ID] = make([]point.Mark, len(t.Partitions))
		for i, p := range t.Partitions {
			id := ingest.ID{Topic: t.ID, Partition: int32(i)}
			mark := carried(base.Mark(id), p)
			d.Marks[t.ID][i] = mark
			switch n, asked := c.notes[id]; {
			case asked && n.Failure == "":
				d.order(id, mark, p, n)
			case unmoved(mark, p):
			case asked:
				d.lack = cmp.Or(d.lack, fmt.Errorf("%w: %s", offline(t, i), n.Failure))
			default:
				d.lack = cmp.Or(d.lack, offline(t, i))
			}
		}
	}
	return d
}

func (d *draft) order(id ingest.ID, mark point.Mark, p meta.Partition, n noted) {
	o := Order{id, point.Range{From: p.Covered(), End: max(n.End, p.Covered())}, n.Folder, p.TieredEnd}
	if continues(mark, p, n.Note) {
		o.From = mark.End
	}
	if n.Untiered || o.From == o.End {
		d.receive(o, point.Mark{End: o.End})
	} else {
		d.orders[n.by] = append(d.orders[n.by], o)
	}
}

// receive moves a mark to where an order has got.
func (d *draft) receive(o Order, reached point.Mark) {
	p, _ := d.cut.view.Partition(o.Topic, o.Partition)
	mark, n := &d.Marks[o.Topic][o.Partition], d.cut.notes[o.ID]
	switch {
	case continues(*mark, p, n.Note):
		reached.Since = mark.Since
	case n.Untiered:
	case reached.End < o.End:
		reached = *mark // the old tails are worth more than a part of the new
		reached.Damaged = true
		*mark = reached
		return
	default:
		reached.Since = d.Number
	}
	reached.Untiered = n.Untiered
	if reached.End > p.Covered() {
		reached.Epochs = n.Epochs.Between(p.Covered(), reached.End)
	}
	if len(reached.Segments) > 0 {
		reached.Stable = min(n.Stable, reached.End)
	}
	if p.Leader == meta.NoLeader && reached.End >= o.End {
		reached.Final = p.LeaderEpoch
	}
	*mark = reached
}

// deliver takes in what a node has shipped.
func (d *draft) deliver(node int32, delivery Delivery) {
	d.Tails = append(d.Tails, delivery.Tails...)
	for i, reached := range delivery.Receipts {
		d.receive(d.orders[node][i], reached)
	}
	if delivery.Failure != "" {
		d.lack = cmp.Or(d.lack, errors.New(delivery.Failure))
	}
}

// needs reports whether an extent of a tail holds records that nothing else of a point does.
func needs(p *point.Point, v *meta.View, t point.Tail, e point.Witness) bool {
	state, exists := v.Partition(e.Topic, e.Partition)
	mark := p.Mark(e.ID)
	return exists && e.End > state.Covered() && !mark.Untiered && t.Number() >= mark.Since
}
