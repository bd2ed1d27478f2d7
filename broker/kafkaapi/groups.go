package kafkaapi

import (
	"errors"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/meta/group"
)

// groupOperations is what a client may do with a group when nothing is forbidden.
const groupOperations = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDescribe | 1<<kmsg.ACLOperationDelete |
	1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs

// client names the sender as Kafka does, whose hosts begin with a slash.
func (c *call) client() group.Client {
	host, _, _ := net.SplitHostPort(c.socket.RemoteAddr().String())
	return group.Client{ID: c.clientID, Host: "/" + host}
}

// memberCode is code for the requests in which clients take COORDINATOR_LOAD_IN_PROGRESS for fatal.
func (c *call) memberCode(err error) int16 {
	if errors.Is(err, kerr.CoordinatorLoadInProgress) {
		return kerr.CoordinatorNotAvailable.Code
	}
	return c.code(err)
}
