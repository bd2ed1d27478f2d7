package auth

import (
	"maps"
	"sync"
	"time"

	"firn/meta"
)

// The rates that a quota can set.
const (
	ProduceRate = "producer_byte_rate"
	FetchRate   = "consumer_byte_rate"
)

const (
	// burst is for how long an unused rate is saved up.
	burst = time.Second
	// maxDebt keeps one request under a tiny quota from barring its sender for days.
	maxDebt = 10 * time.Minute
	// minSweep is the fewest accounts among which the idle ones are looked for.
	minSweep = 1024
)

// Meters counts bytes against quotas. Its zero value is ready.
type Meters struct {
	mu sync.Mutex
	// paid is the time by which the bytes of an account are within its rate.
	paid    map[account]time.Time
	sweepAt int
}

// account is who shares one allowance. It has the rate, so that a new quota starts afresh.
type account struct {
	kind, user, client string
	byUser, byClient   bool
	rate               float64
}

// Meter is a client's allowance. The zero Meter has no limit.
type Meter struct {
	meters *Meters
	account
}

// For returns the allowance under the most specific quota that sets a rate, in Kafka's order.
func (ms *Meters) For(access *meta.Access, kind, user, client string) Meter {
	if len(access.Quotas) == 0 {
		return Meter{}
	}
	for _, u := range []meta.Selector{{Name: user}, {Default: true}, {}} {
		for _, c := range []meta.Selector{{Name: client}, {Default: true}, {}} {
			if rate := access.Quotas[meta.Entity{User: u, Client: c}.Key()].Rates[kind]; rate > 0 {
				a := account{kind: kind, byUser: u != meta.Selector{}, byClient: c != meta.Selector{}, rate: rate}
				if a.byUser {
					a.user = user
				}
				if a.byClient {
					a.client = client
				}
				return Meter{ms, a}
			}
		}
	}
	return Meter{}
}

// Cap lowers a size to what the rate allows in one burst.
func (m Meter) Cap(bytes int64) int64 {
	if m.meters == nil {
		return bytes
	}
	return int64(min(float64(bytes), m.rate*burst.Seconds()))
}

// Charge counts bytes, which may be none, and returns how long the client must now pause.
func (m Meter) Charge(bytes int64, now time.Time) time.Duration {
	ms := m.meters
	if ms == nil {
		return 0
	}
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if ms.paid == nil {
		ms.paid = map[account]time.Time{}
	}
	if len(ms.paid) >= ms.sweepAt {
		maps.DeleteFunc(ms.paid, func(_ account, paid time.Time) bool { return now.Sub(paid) >= burst })
		ms.sweepAt = max(2*len(ms.paid), minSweep)
	}
	debt := max(ms.paid[m.account].Sub(now), -burst)
	debt = time.Duration(min(debt.Seconds()+float64(bytes)/m.rate, maxDebt.Seconds()) * float64(time.Second))
	ms.paid[m.account] = now.Add(debt)
	return max(debt, 0)
}
