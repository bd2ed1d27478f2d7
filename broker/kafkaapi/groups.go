package kafkaapi

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"firn/meta/group"
)

// client names the sender as Kafka does, whose hosts begin with a slash.
func (c *call) client() group.Client {
	return group.Client{ID: c.clientID, Host: "/" + c.who.Host.String()}
}

// memberCode is code for the requests in which clients take COORDINATOR_LOAD_IN_PROGRESS for fatal.
func (c *call) memberCode(err error) int16 {
	if errors.Is(err, kerr.CoordinatorLoadInProgress) {
		return kerr.CoordinatorNotAvailable.Code
	}
	return c.code(err)
}
