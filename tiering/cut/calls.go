package cut

import (
	"context"
	"time"

	"firn/ingest"
	"firn/internal/peer"
	"firn/meta"
	"firn/tiering/keys"
	"firn/tiering/point"
)

// What the controller asks of each node, in this order, and what any node asks of the controller.
const (
	callReady    peer.Method[uint64, struct{}]     = "cut.ready"
	callFreeze   peer.Method[keys.Round, struct{}] = "cut.freeze"
	callNote     peer.Method[Questions, []Note]    = "cut.note"
	callThaw     peer.Method[keys.Round, bool]     = "cut.thaw"
	callShip     peer.Method[Shipment, Delivery]   = "cut.ship"
	callComplete peer.Method[keys.Round, struct{}] = "cut.complete"
	callFlush    peer.Method[struct{}, struct{}]   = "cut.flush"
)

// Questions ask how far partitions reach, as of the metadata with an index.
type Questions struct {
	Index      uint64
	Partitions []Question
}

// Question names a partition under a leader epoch.
type Question struct {
	ingest.ID
	Epoch int32
	// Covered is where the pinned catalog ends.
	Covered int64
	// Whole asks for the log's end, whether that is committed or not.
	Whole bool `json:",omitempty"`
}

// Note is the answer. Its End is at or after every record that was ever committed.
type Note struct {
	End, Stable int64
	Epochs      ingest.Epochs `json:",omitempty"`
	// Folder tells the copy of the log from one that is cut or replaced later.
	Folder   uint64
	Untiered bool   `json:",omitempty"`
	Failure  string `json:",omitempty"`
}

// Shipment asks a node to bring ranges of its partitions to the bucket.
type Shipment struct {
	Round keys.Round
	// Patience is how long it may wait for uploads that would spare it the work.
	Patience time.Duration
	Orders   []Order
}

// Order is one of those ranges.
type Order struct {
	ingest.ID
	point.Range
	Folder uint64
	// TieredEnd is the pinned catalog's.
	TieredEnd int64
}

// Delivery is what came of a shipment.
type Delivery struct {
	Tails []point.Tail
	// Receipts are by order. Each has the End that was reached, and may have Start and Segments.
	Receipts []point.Mark
	// Failure is why some order was not completed.
	Failure string
	// NoRoom means that the bucket is on the node's own disk, which is too short for it.
	NoRoom bool
}

// Node is one node's part in the rounds.
type Node struct {
	// Ready returns once the node's partitions reflect the metadata with an index.
	Ready    func(ctx context.Context, index uint64) error
	Note     func(Question) (Note, error)
	Ship     func(context.Context, Shipment) Delivery
	Gate     *Gate
	Exposure *Exposure
	// Keeper returns nil unless the node is the controller and can use the bucket.
	Keeper func() *Keeper
}

// Serve answers the controller, and requests to flush.
func (n Node) Serve(store *meta.Store) {
	peers := store.Peers()
	callReady.Handle(peers, func(ctx context.Context, index uint64) (struct{}, error) { return struct{}{}, n.Ready(ctx, index) })
	callFreeze.Handle(peers, func(_ context.Context, round keys.Round) (struct{}, error) {
		n.Gate.close(round)
		n.Exposure.cut(round)
		return struct{}{}, nil
	})
	callComplete.Handle(peers, func(_ context.Context, round keys.Round) (struct{}, error) {
		n.Exposure.complete(round)
		return struct{}{}, nil
	})
	callThaw.Handle(peers, func(_ context.Context, round keys.Round) (bool, error) { return n.Gate.open(round), nil })
	callNote.Handle(peers, n.noteAll)
	callShip.Handle(peers, func(ctx context.Context, s Shipment) (Delivery, error) { return n.Ship(ctx, s), nil })
	callFlush.Handle(peers, func(ctx context.Context, none struct{}) (struct{}, error) { return none, n.Keeper().flush(ctx) })
}

func (n Node) noteAll(ctx context.Context, q Questions) ([]Note, error) {
	if err := n.Ready(ctx, q.Index); err != nil {
		return nil, err
	}
	notes := make([]Note, len(q.Partitions))
	for i, question := range q.Partitions {
		var err error
		if notes[i], err = n.Note(question); err != nil {
			notes[i].Failure = err.Error()
		}
	}
	return notes, nil
}
