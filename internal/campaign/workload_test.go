//go:build realparts

package campaign

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"firn/internal/campaign/history"
	"firn/internal/clienttest"
	"firn/internal/clock"
)

const (
	coldTopic, ledgerTopic = "cold", "ledger"
	tableTopic, localTopic = "table", "local"

	pace = 70 * time.Millisecond
	// maxBuffered bounds the records that a stalled cluster is sent.
	maxBuffered = 200
)

var topics = map[string]struct {
	partitions int32
	settings   string
}{
	coldTopic:   {2, "local.retention.bytes=0"},
	"warm":      {1, "local.retention.bytes=60000"},
	ledgerTopic: {2, "local.retention.bytes=0"},
	tableTopic:  {1, "cleanup.policy=compact"},
	localTopic:  {1, "cleanup.policy=compact remote.storage.enable=false"},
}

var topicNames = slices.Sorted(maps.Keys(topics))

func partitionsOf(topic string, count int32) (list []history.Partition) {
	for number := range count {
		list = append(list, history.Partition{Topic: topic, Number: number})
	}
	return list
}

func ownPartitions() (list []history.Partition) {
	for _, name := range topicNames {
		list = append(list, partitionsOf(name, topics[name].partitions)...)
	}
	return list
}

func allPartitions() []history.Partition {
	return slices.Concat(ownPartitions(), partitionsOf("__consumer_offsets", 2), partitionsOf("__transaction_state", 2))
}

func compacted(topic string) bool { return strings.Contains(topics[topic].settings, "compact") }

// createTopic takes its settings as "key=value key=value". A topic that exists already will do.
func (c *cluster) createTopic(ctx context.Context, name string, partitions int32, settings string) error {
	configs := map[string]*string{}
	for setting := range strings.FieldsSeq(settings) {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	if _, err := c.admin.CreateTopic(ctx, partitions, -1, configs, name); !errors.Is(err, kerr.TopicAlreadyExists) {
		return err
	}
	return nil
}

// workload is the clients of a trial.
type workload struct {
	*trial
	// Writers go on until ending is set and they have nothing in flight.
	ctx              context.Context
	cancel           context.CancelFunc
	ending           atomic.Bool
	writers, readers sync.WaitGroup

	mu        sync.Mutex
	successes map[string]int // by the kind of work
}

func startWorkload(tr *trial) *workload {
	for name, topic := range topics {
		tr.eventually("the topics exist", func(ctx context.Context) error { return tr.createTopic(ctx, name, topic.partitions, topic.settings) })
	}
	w := &workload{trial: tr, successes: map[string]int{}}
	w.ctx, w.cancel = context.WithCancel(tr.t.Context())
	w.writers.Go(w.produce)
	w.writers.Go(func() { w.transact("odd") })
	w.writers.Go(func() { w.transact("even") })
	w.writers.Go(w.commit)
	w.readers.Go(w.tail)
	w.readers.Go(w.replay)
	for range 2 {
		w.readers.Go(w.consumeInGroup)
	}
	return w
}

func (w *workload) succeed(kind string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.successes[kind]++
}

// progress returns a check that passes once every kind of work has succeeded anew.
func (w *workload) progress() func(context.Context) error {
	kinds := []string{"odd transactions", "even transactions", "offset commits", "replays", "group polls"}
	for _, p := range ownPartitions() {
		if kinds = append(kinds, fmt.Sprint("reads of ", p)); p.Topic != ledgerTopic {
			kinds = append(kinds, fmt.Sprint("writes to ", p))
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.successes)
	return func(context.Context) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if kinds = slices.DeleteFunc(kinds, func(kind string) bool { return w.successes[kind] > 1 }); len(kinds) > 0 {
			return fmt.Errorf("there are no %s", strings.Join(kinds, ", "))
		}
		return nil
	}
}

// finish returns a check that passes once the writers have their answers and the readers have stopped.
func (w *workload) finish() func(context.Context) error {
	w.ending.Store(true)
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.writers.Wait()
		w.abandon()
	}()
	return func(context.Context) error {
		select {
		case <-done:
			return nil
		default:
			return errors.New("a client still waits for an answer")
		}
	}
}

func (w *workload) abandon() {
	w.cancel()
	w.writers.Wait()
	w.readers.Wait()
}

func (w *workload) goesOn() bool { return clock.Sleep(w.ctx, pace) && !w.ending.Load() }

// send puts the id in a header, which a tombstone has too.
func (w *workload) send(client *kgo.Client, write history.Write, done func(error)) {
	record := &kgo.Record{Topic: write.Partition.Topic, Partition: write.Partition.Number, Key: []byte(write.Key)}
	if record.Headers = []kgo.RecordHeader{{Key: write.Writer, Value: []byte(strconv.Itoa(write.Number))}}; !write.Deletes {
		record.Value = valueOf(write.ID)
	}
	acknowledge := w.Send(write)
	client.Produce(w.ctx, record, func(r *kgo.Record, err error) {
		if err == nil {
			acknowledge(r.Offset)
		}
		done(err)
	})
}

func valueOf(id history.ID) []byte { return fmt.Appendf(nil, "%-120s", id) }

// idOf returns an id that nobody wrote if the record is not whole.
func idOf(r *kgo.Record) (id history.ID) {
	if len(r.Headers) == 1 {
		id.Writer = r.Headers[0].Key
		id.Number, _ = strconv.Atoi(string(r.Headers[0].Value))
	}
	if r.Value != nil && !slices.Equal(r.Value, valueOf(id)) {
		id.Writer = fmt.Sprintf("%q", r.Value)
	}
	return id
}

// produce is an idempotent producer. Its keys go out of use, so that what is deleted stays so.
func (w *workload) produce() {
	client := w.client()
	defer client.Close()
	dice := rand.New(rand.NewPCG(w.plan.seed, 1))
	for n := 0; w.goesOn(); {
		for _, p := range ownPartitions() {
			if p.Topic == ledgerTopic || client.BufferedProduceRecords() > maxBuffered {
				continue
			}
			write := history.Write{ID: history.ID{Writer: "producer", Number: n}, Partition: p}
			if n++; compacted(p.Topic) {
				write.Key, write.Deletes = strconv.Itoa(n/40+dice.IntN(8)), dice.IntN(3) == 0
			}
			w.send(client, write, func(err error) {
				if err == nil {
					w.succeed(fmt.Sprint("writes to ", p))
				} else if w.ctx.Err() == nil {
					w.Witness(history.BadAnswer, "an idempotent producer had to give %s up: %v", write.ID, err)
				}
			})
		}
	}
	_ = client.Flush(w.ctx) // finish notices if it takes too long
}

// transact aborts every third transaction. After a failure it starts a new producer, as an application would.
func (w *workload) transact(name string) {
	number := 0
	for ended := false; !ended && clock.Sleep(w.ctx, pace); {
		client := w.client(kgo.TransactionalID(name), kgo.TransactionTimeout(20*time.Second))
		var err error
		for ; err == nil && !ended; number++ {
			last := w.ending.Load()
			err = w.transaction(client, name, number)
			ended = last && err == nil
		}
		w.diary.Printf("transactor %s ends: %v", name, err)
		client.Close()
	}
}

func (w *workload) transaction(client *kgo.Client, name string, number int) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	const size = 4
	txn, results := &history.Txn{Name: fmt.Sprint(name, "-", number)}, make(chan error)
	for i := range size {
		write := history.Write{ID: history.ID{Writer: name, Number: number*size + i}, Partition: history.Partition{Topic: ledgerTopic, Number: int32(i % 2)}, Txn: txn}
		go w.send(client, write, func(err error) { results <- err })
		if err := <-results; err != nil {
			return err
		}
		clock.Sleep(w.ctx, pace)
	}
	// Each has a group of its own, so that no later one can hide the loss of its offset.
	stored := w.Commit(history.Commit{Group: txn.Name, Offset: int64(number), Txn: txn})
	if err := clienttest.SendOffset(w.ctx, client, txn.Name, coldTopic, int64(number)); err != nil {
		return err
	}
	if stored(); number%3 == 2 {
		return client.EndTransaction(w.ctx, kgo.TryAbort)
	}
	confirm := w.End(txn)
	err := client.EndTransaction(w.ctx, kgo.TryCommit)
	if err == nil {
		confirm()
		w.succeed(name + " transactions")
	}
	return err
}

// commit sends each offset once, since the checker must know of every attempt.
func (w *workload) commit() {
	admin := kadm.NewClient(w.client(kgo.RequestRetries(0)))
	defer admin.Close()
	for n := int64(0); clock.Sleep(w.ctx, pace) && w.goesOn(); n++ {
		group := fmt.Sprint("plain-", n/4)
		confirm := w.Commit(history.Commit{Group: group, Offset: n})
		if admin.CommitAllOffsets(w.ctx, group, kadm.Offsets{coldTopic: {0: {Topic: coldTopic, At: n, LeaderEpoch: -1}}}) == nil {
			confirm()
			w.succeed("offset commits")
		}
	}
}
