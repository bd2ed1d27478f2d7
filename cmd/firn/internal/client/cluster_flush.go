package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"firn/internal/config"
)

// flushTimeout exceeds the time after which a broker says that a flush is still under way.
const flushTimeout = time.Minute

// Flush returns once a complete restore point has all that was committed before the call.
func (c *Client) Flush(ctx context.Context) error {
	patient, err := c.open(kgo.RequestTimeoutOverhead(flushTimeout))
	if err != nil {
		return err
	}
	defer patient.Close()
	for err = kerr.RequestTimedOut; errors.Is(err, kerr.RequestTimedOut); {
		var replies kadm.AlterConfigsResponses
		replies, err = kadm.NewClient(patient).AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: config.FlushCommand, Value: new("true")}})
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else if err == nil && len(replies) > 0 {
			if err = replies[0].Err; err != nil && replies[0].ErrMessage != "" {
				err = worded{err, replies[0].ErrMessage}
			}
		}
	}
	if err != nil {
		return fmt.Errorf("the bucket does not have everything: %w", err)
	}
	return nil
}
