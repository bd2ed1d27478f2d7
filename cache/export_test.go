package cache

import "fmt"

// CheckInvariants recounts what the cache keeps running totals of.
func (c *Cache) CheckInvariants() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	listed, used, waiting := 0, c.leaving, 0
	for _, l := range []*list{&c.reading, &c.ahead, &c.cold, &c.hot, &c.noted} {
		var bytes int64
		for e := range l.all() {
			listed++
			bytes += e.size
			if e.hasFile() {
				used += e.size
			}
			if e.state == queued {
				waiting++
			}
			evictable := e.pins == 0 && (e.state == ready || e.state == unchecked)
			if c.entries[e.key] != e || (l == &c.noted) != (e.state == absent) || (l == &c.cold || l == &c.hot) && !evictable {
				return fmt.Errorf("an entry is on the wrong list: %+v", e)
			}
		}
		if bytes != l.bytes {
			return fmt.Errorf("a list of %d bytes counts %d", bytes, l.bytes)
		}
	}
	if queued := len(c.demanded) + len(c.planned); listed != len(c.entries) || used != c.used || waiting != queued {
		return fmt.Errorf("%d of %d entries are listed, %d of %d are queued, and %d bytes count as %d",
			listed, len(c.entries), queued, waiting, used, c.used)
	}
	return nil
}
