// Package cut keeps restore points in the bucket. In each round the controller
// freezes the transaction log on every node, pins the metadata, notes how far the
// coordinators' partitions reach and then all others, and thaws. The nodes ship
// what is new as tails, and the controller writes a point that names it all.
//
// While the log is frozen no transaction begins, is decided or gives way to the
// next. So the cut has every record of each decided transaction and no marker of
// any other, and a coordinator that starts from it can end them all correctly.
//
// Invariants:
//   - A point that lacks anything, or whose notes may not fit together, is marked partial.
//   - The last two points, and the last two complete ones, can be restored.
//   - A cluster in which nothing changes writes nothing, once its last point has a twin.
package cut

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"firn/ingest"
	"firn/internal/clock"
	"firn/internal/config"
	"firn/internal/peer"
	"firn/meta"
	"firn/tiering/bucket"
	"firn/tiering/keys"
	"firn/tiering/point"
)

const (
	// retryPause lies between attempts at a complete point, and failurePause after a failed round.
	retryPause, failurePause = 50 * time.Millisecond, 2 * time.Second
	// flushPatience is how long a flush waits for a partition to get a leader, or for a controller.
	flushPatience = 2 * time.Second
)

// Options configure a Keeper.
type Options struct {
	Config config.Bucket
	Meta   *meta.Store
	Bucket bucket.Bucket
	// CheckClaim fails unless the bucket answers and is still this generation's.
	CheckClaim func(context.Context) error
	// Cramped reports whether the bucket shares a disk that is short.
	Cramped func() bool
	Warn    func(err error, message string, args ...any)
}

// Keeper runs the rounds of one controller's term.
type Keeper struct {
	Options
	round keys.Round // the latest
	// base has all that was shipped, which may be more than any point names yet.
	base *point.Point
	// kept are the points that must stay whole, newest first.
	kept []*point.Point
	// twinned says that the newest repeats the one before.
	twinned bool
	pins    atomic.Pointer[Pins]

	flushes chan chan<- error
	doubts  chan []ingest.ID
	stopped chan struct{}
}

// NewKeeper returns the keeper of a term, which does nothing until Run.
func NewKeeper(o Options, term uint64) *Keeper {
	return &Keeper{
		Options: o, round: keys.Round{Generation: o.Meta.View().Cluster.Generation, Term: term},
		flushes: make(chan chan<- error), doubts: make(chan []ingest.ID), stopped: make(chan struct{}),
	}
}

// Run makes restore points until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	defer close(k.stopped)
	if k.Config.MaxLag == 0 {
		for _, outdated := k.Meta.Watch(); ctx.Err() == nil && !k.release(); _, outdated = k.Meta.Watch() {
			select {
			case <-outdated:
			case <-ctx.Done():
			}
		}
		return
	}
	for waiting := []chan<- error(nil); ; {
		began, pause := time.Now(), k.Config.PointInterval()
		err := k.makePoint(ctx, len(waiting) > 0)
		if ctx.Err() != nil {
			return
		}
		if _, partial := errors.AsType[incomplete](err); partial {
			k.Warn(err, "the latest restore point is partial")
		} else if err != nil {
			k.Warn(err, "cannot make a restore point, so the bucket falls behind")
			began, pause = time.Now(), min(pause, failurePause)
		}
		for _, flush := range waiting {
			flush <- err
		}
		waiting = k.rest(ctx, pause-time.Since(began))
	}
}

// rest returns after a pause, or earlier with the flushes that wait.
func (k *Keeper) rest(ctx context.Context, pause time.Duration) (waiting []chan<- error) {
	select {
	case flush := <-k.flushes:
		waiting = append(waiting, flush)
	case lost := <-k.doubts:
		k.reship(func(id ingest.ID) bool { return slices.Contains(lost, id) })
	case <-time.After(pause):
	case <-ctx.Done():
	}
	for {
		select {
		case flush := <-k.flushes:
			waiting = append(waiting, flush)
		default:
			return waiting
		}
	}
}

// makePoint tries for a complete point, and settles for a partial one when time is up.
func (k *Keeper) makePoint(ctx context.Context, hurried bool) error {
	if err := k.prepare(ctx); err != nil {
		return err
	}
	interval := k.Config.PointInterval()
	deadline, patience := time.Now().Add(interval/4), interval*3/4
	if hurried {
		deadline, patience = time.Now().Add(flushPatience), 0
	} else if k.base.Partial != "" {
		deadline = time.Now()
	}
	for pause := retryPause; ; pause *= 2 {
		last := !time.Now().Before(deadline)
		err := k.attempt(ctx, patience, last)
		if errors.Is(err, errNoRoom) {
			k.release() // or the points would keep a full disk from ever emptying
		}
		if _, partial := errors.AsType[incomplete](err); !partial || last {
			return err
		}
		if !clock.Sleep(ctx, min(pause, time.Until(deadline))) {
			return ctx.Err()
		}
	}
}

// prepare waits for the metadata to be published, so that a point carries few edits.
func (k *Keeper) prepare(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, k.Config.UploadTimeout)
	defer cancel()
	if k.base == nil {
		if err := k.takeOver(ctx); err != nil {
			return err
		}
	}
	for index := k.Meta.View().Index; ; {
		v, outdated := k.Meta.Watch()
		if v.Published.Index >= index {
			return nil
		}
		select {
		case <-outdated:
		case <-time.After(time.Second):
			if err := k.CheckClaim(ctx); err != nil {
				return err
			}
		case <-ctx.Done():
			return fmt.Errorf("the metadata is not being published: %w", ctx.Err())
		}
	}
}

func (k *Keeper) attempt(ctx context.Context, patience time.Duration, partialWillDo bool) error {
	if k.Cramped() {
		return errNoRoom
	}
	c, err := k.take(ctx, partialWillDo)
	if err != nil {
		return err
	}
	k.prune(ctx, c.view)
	d := newDraft(k.base, c)
	if d.lack != nil && !partialWillDo {
		return incomplete{d.lack}
	}
	if len(d.orders) > 0 {
		if err := k.ship(ctx, d, patience); err != nil {
			return err
		}
	}
	if k.base = d.Point; d.lack == nil {
		if err = k.publish(ctx, d.Point); err == nil {
			callEach(ctx, k.Meta, callTimeout, callComplete, toAll(c.present, c.round))
		}
		return err
	}
	if d.Partial = d.lack.Error(); partialWillDo {
		err = k.publish(ctx, d.Point)
	}
	return cmp.Or(err, error(incomplete{d.lack}))
}

func (k *Keeper) ship(ctx context.Context, d *draft, patience time.Duration) error {
	if err := k.CheckClaim(ctx); err != nil {
		return err
	}
	shipments := map[int32]Shipment{}
	for node, orders := range d.orders {
		shipments[node] = Shipment{d.Round, patience, orders}
	}
	deliveries, failures := callEach(ctx, k.Meta, patience+k.Config.UploadTimeout+callTimeout, callShip, shipments)
	for node, delivery := range deliveries {
		if delivery.NoRoom {
			return errNoRoom
		}
		d.deliver(node, delivery)
	}
	d.lack = cmp.Or(d.lack, firstOf(failures))
	return nil
}

// publish writes a point, unless the last two say the same. With two, one damaged object loses nothing.
func (k *Keeper) publish(ctx context.Context, p *point.Point) error {
	same := false
	if len(k.kept) > 0 {
		last := k.kept[0]
		same = last.Term == p.Term && last.Pinned == p.Pinned && last.Name().Partial == p.Name().Partial &&
			len(last.Tails) == len(p.Tails) && reflect.DeepEqual(last.Marks, p.Marks)
	}
	if same && k.twinned {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, k.Config.UploadTimeout)
	defer cancel()
	p.LeaseMs = k.Config.Lease().Milliseconds()
	err := k.CheckClaim(ctx)
	if err == nil {
		err = p.Write(ctx, k.Bucket)
	}
	if k.twinned = same && err == nil; err == nil {
		k.keep(p)
	}
	return err
}

var errNoKeeper = peer.Refuse(kerr.NotController, "the controller is changing, or cannot use the bucket")

// flush waits for a round that begins after the call.
func (k *Keeper) flush(ctx context.Context) error {
	if k == nil {
		return errNoKeeper
	} else if k.Config.MaxLag == 0 {
		return peer.Refuse(kerr.InvalidRequest, "there are no restore points while bucket.max.lag.ms is -1")
	}
	result := make(chan error, 1)
	for flushes := k.flushes; ; {
		select {
		case flushes <- result:
			flushes = nil
		case err := <-result:
			if err != nil {
				return peer.Refuse(kerr.ReplicaNotAvailable, "%v", err)
			}
			return nil
		case <-k.stopped:
			return errNoKeeper
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Flush returns once a complete restore point has all that was committed before the call.
func Flush(ctx context.Context, store *meta.Store) error {
	for deadline := time.Now().Add(flushPatience); ; {
		changed, err := store.Quorum().Changed(), errors.New("no controller has been elected")
		if leader, known := store.Quorum().Leader(); known {
			call, cancel := until(ctx, changed)
			_, err = callFlush.Call(call, store.Peers(), peer.Target{ID: leader}, struct{}{})
			cancel()
		}
		code, answered := errors.AsType[*kerr.Error](err)
		switch {
		case err == nil || answered && code != kerr.NotController || ctx.Err() != nil:
			return err
		case time.Now().After(deadline):
			return peer.Refuse(kerr.NotController, "no controller that can use the bucket answers: %v", err)
		}
		time.Sleep(retryPause)
	}
}

// until returns a context that also ends when a channel is closed.
func until(ctx context.Context, closed <-chan struct{}) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-closed:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
