package survey

import (
	"maps"
	"slices"
	"sync"
	"time"

	"firn/internal/clock"
)

const (
	sampleInterval = 2 * time.Second
	keptSamples    = int(15 * time.Minute / sampleInterval)
)

// Rates are bytes a second at a time.
type Rates struct {
	At time.Time
	// Fetched includes Replayed, which came from the bucket or its cache.
	Produced, Fetched, Replayed float64
	Uploaded, Downloaded        float64
}

func (r Rates) plus(other Rates, weight float64) Rates {
	return Rates{
		r.At, r.Produced + weight*other.Produced, r.Fetched + weight*other.Fetched, r.Replayed + weight*other.Replayed,
		r.Uploaded + weight*other.Uploaded, r.Downloaded + weight*other.Downloaded,
	}
}

// history is a node's latest rates, oldest first.
type history struct {
	mu      sync.Mutex
	samples []Rates
}

func (h *history) get() []Rates {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.samples)
}

func (h *history) add(r Rates) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.samples = append(h.samples[max(len(h.samples)+1-keptSamples, 0):], r)
}

func (s *Survey) totals() Rates {
	t, b := s.o.Traffic, s.o.Bucket.Usage()
	cold := t.FetchedCold.Load()
	return Rates{time.Now(), float64(t.Produced.Load()), float64(t.FetchedLocal.Load() + cold), float64(cold), float64(b.Uploaded), float64(b.Downloaded)}
}

// keepHistory samples at times on which all nodes agree, so that their samples can be added.
func (s *Survey) keepHistory() {
	for last := s.totals(); ; {
		slot := time.Now().Truncate(sampleInterval).Add(sampleInterval)
		if !clock.Sleep(s.running, time.Until(slot)) {
			return
		}
		now := s.totals()
		s.history.add(Rates{At: slot}.plus(now.plus(last, -1), 1/max(now.At.Sub(last.At), sampleInterval).Seconds()))
		last = now
	}
}

// sum adds the nodes' histories up.
func sum(nodes []Broker) (total []Rates) {
	slots := map[int64]Rates{}
	for _, node := range nodes {
		for _, r := range node.History {
			slots[r.At.Unix()] = r.plus(slots[r.At.Unix()], 1)
		}
	}
	for _, slot := range slices.Sorted(maps.Keys(slots)) {
		total = append(total, slots[slot])
	}
	return total
}
