package kafkaapi

import (
	"time"

	"firn/broker/auth"
	"firn/internal/clock"
)

// meter returns the caller's allowance, once its earlier bytes are within it. A client
// that heeds throttle_time_ms has waited already, and another connection is no way round.
func (c *call) meter(kind string) auth.Meter {
	m := c.meters.For(c.access(), kind, c.who.Name, c.clientID)
	if m == (auth.Meter{}) {
		return m
	}
	if debt := m.Charge(0, time.Now()); debt > 0 {
		clock.Sleep(c.reading, debt)
		c.keepAlive()
	}
	return m
}

func throttleMillis(m auth.Meter, bytes int64) int32 {
	return int32(m.Charge(bytes, time.Now()).Milliseconds())
}
