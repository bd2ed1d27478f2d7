package kafkaapi

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/broker/auth"
	"firn/meta"
)

// The operations that ACLs allow.
const (
	opRead            = kmsg.ACLOperationRead
	opWrite           = kmsg.ACLOperationWrite
	opCreate          = kmsg.ACLOperationCreate
	opDelete          = kmsg.ACLOperationDelete
	opAlter           = kmsg.ACLOperationAlter
	opDescribe        = kmsg.ACLOperationDescribe
	opClusterAction   = kmsg.ACLOperationClusterAction
	opDescribeConfigs = kmsg.ACLOperationDescribeConfigs
	opAlterConfigs    = kmsg.ACLOperationAlterConfigs
	opIdempotentWrite = kmsg.ACLOperationIdempotentWrite
)

// Each of the next four returns Kafka's refusal, or nil if the caller may perform the operation.

func (c *call) onTopic(op kmsg.ACLOperation, name string) error {
	return c.authorize(op, kmsg.ACLResourceTypeTopic, name, kerr.TopicAuthorizationFailed)
}

func (c *call) onGroup(op kmsg.ACLOperation, id string) error {
	return c.authorize(op, kmsg.ACLResourceTypeGroup, id, kerr.GroupAuthorizationFailed)
}

func (c *call) onTransaction(op kmsg.ACLOperation, id string) error {
	return c.authorize(op, kmsg.ACLResourceTypeTransactionalId, id, kerr.TransactionalIDAuthorizationFailed)
}

func (c *call) onCluster(op kmsg.ACLOperation) error {
	return c.authorize(op, kmsg.ACLResourceTypeCluster, auth.ClusterName, kerr.ClusterAuthorizationFailed)
}

func (c *call) authorize(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string, refusal *kerr.Error) error {
	if !c.Authorizer.Allows(c.who, op, auth.Resource{Type: kind, Name: name}) {
		return refusal
	}
	reads := op == opRead || op == opDescribe || op == opDescribeConfigs
	if c.Config.Bucket.ReadOnly && !reads && kind != kmsg.ACLResourceTypeGroup {
		return refuse(refusal, "This is a replay node, on which only groups can be changed; send the request to the cluster itself.")
	}
	return nil
}

// onTopicOrCluster is for creating and deleting, which the cluster's ACL allows for every topic.
func (c *call) onTopicOrCluster(op kmsg.ACLOperation, name string) error {
	if c.onCluster(op) == nil {
		return nil
	}
	return c.onTopic(op, name)
}

// topic finds a topic for an operation. A caller who is refused does not learn whether a name exists.
func (c *call) topic(op kmsg.ACLOperation, ref topicRef) (*meta.Topic, error) {
	t, err := ref.find(c.Meta.View())
	if ref.byID && err != nil {
		return nil, err
	} else if ref.byID {
		ref.name = t.Name
	}
	if refusal := c.onTopic(op, ref.name); refusal != nil {
		return nil, refusal
	}
	return t, err
}

// The next three return what the caller may do with a resource, as bits by operation.

func (c *call) topicOperations(name string) int32 {
	return allowed(func(op kmsg.ACLOperation) error { return c.onTopic(op, name) }, opRead, opWrite, opCreate, opDelete, opAlter)
}

func (c *call) groupOperations(id string) int32 {
	return allowed(func(op kmsg.ACLOperation) error { return c.onGroup(op, id) }, opRead, opDelete)
}

func (c *call) clusterOperations() int32 {
	if c.onCluster(opDescribe) != nil {
		return 0
	}
	return allowed(c.onCluster, opCreate, opAlter, opClusterAction, opIdempotentWrite)
}

func allowed(check func(kmsg.ACLOperation) error, particular ...kmsg.ACLOperation) (bits int32) {
	for _, op := range append(particular, opDescribe, opDescribeConfigs, opAlterConfigs) {
		if check(op) == nil {
			bits |= 1 << op
		}
	}
	return bits
}

// unless runs work only if there is no refusal.
func unless(refusal error, work func() error) error {
	if refusal != nil {
		return refusal
	}
	return work()
}
