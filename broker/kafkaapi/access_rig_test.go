package kafkaapi_test

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	onTopic   = kmsg.ACLResourceTypeTopic
	onGroup   = kmsg.ACLResourceTypeGroup
	onTxn     = kmsg.ACLResourceTypeTransactionalId
	onCluster = kmsg.ACLResourceTypeCluster

	opRead            = kmsg.ACLOperationRead
	opWrite           = kmsg.ACLOperationWrite
	opCreate          = kmsg.ACLOperationCreate
	opDelete          = kmsg.ACLOperationDelete
	opAlter           = kmsg.ACLOperationAlter
	opDescribe        = kmsg.ACLOperationDescribe
	opDescribeConfigs = kmsg.ACLOperationDescribeConfigs
	opAlterConfigs    = kmsg.ACLOperationAlterConfigs

	literal  = kmsg.ACLResourcePatternTypeLiteral
	prefixed = kmsg.ACLResourcePatternTypePrefixed

	clusterName   = "kafka-cluster"
	usersPassword = "secret"
)

// guardedKafka is set with the realparts tag. It returns the two listeners of a Kafka that enforces ACLs.
var guardedKafka func() (superAddr, loginAddr string, err error)

func smallInternalTopics() []string {
	return []string{"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1"}
}

// guarded is a super user's connection to a broker that enforces ACLs.
type guarded struct {
	*client
	loginAddr string
}

func startGuarded(t *testing.T) *node {
	return startFirn(t, append(smallInternalTopics(), "listeners=PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0", "super.users=User:ANONYMOUS")...)
}

func (n *node) guarded() guarded {
	return guarded{n.dial(), fmt.Sprint("127.0.0.1:", n.Endpoint("SASL_PLAINTEXT").Port)}
}

func onBothGuarded(t *testing.T, test func(*testing.T, guarded)) {
	t.Parallel()
	t.Run("firn", func(t *testing.T) { test(t, startGuarded(t).guarded()) })
	if guardedKafka != nil {
		t.Run("kafka", func(t *testing.T) {
			superAddr, loginAddr, err := guardedKafka()
			require.NoError(t, err)
			test(t, guarded{dial(t, superAddr), loginAddr})
		})
	}
}

type acl = kmsg.CreateACLsRequestCreation

// allow returns an ACL that still lacks its principal.
func allow(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) acl {
	return acl{ResourceType: kind, ResourceName: name, ResourcePatternType: literal, Host: "*", Operation: op, PermissionType: kmsg.ACLPermissionTypeAllow}
}

func (g guarded) grant(user string, acls ...acl) {
	g.t.Helper()
	if len(acls) == 0 {
		return
	}
	req := &kmsg.CreateACLsRequest{Version: 3}
	for _, a := range acls {
		a.Principal = "User:" + user
		req.Creations = append(req.Creations, a)
	}
	is(g.t, nil, g.codeOf(req))
}

func credential(user string) kmsg.AlterUserSCRAMCredentialsRequestUpsertion {
	salt := []byte("salt")
	salted, err := pbkdf2.Key(sha256.New, usersPassword, salt, 4096, sha256.Size)
	if err != nil {
		panic(err)
	}
	return kmsg.AlterUserSCRAMCredentialsRequestUpsertion{Name: user, Mechanism: 1, Iterations: 4096, Salt: salt, SaltedPassword: salted}
}

func upsertRequest(credentials ...kmsg.AlterUserSCRAMCredentialsRequestUpsertion) *kmsg.AlterUserSCRAMCredentialsRequest {
	return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: credentials}
}

func usersRequest(names ...string) *kmsg.DescribeUserSCRAMCredentialsRequest {
	req := &kmsg.DescribeUserSCRAMCredentialsRequest{}
	for _, name := range names {
		req.Users = append(req.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
	}
	return req
}

// enrol creates a user and logs in. Kafka applies changes late but in order, so all earlier ones hold by then.
func (g guarded) enrol(user string) *client {
	g.t.Helper()
	is(g.t, nil, g.codeOf(upsertRequest(credential(user))))
	until(g.t, "the user is known", func() bool { return g.codeOf(usersRequest(user)) == 0 })
	return g.login(user)
}

func (g guarded) login(user string) (c *client) {
	g.t.Helper()
	until(g.t, "the user can log in", func() bool {
		c = dial(g.t, g.loginAddr)
		return c.authenticate(1, mechanismsFor(user, usersPassword)[1]) == nil
	})
	return c
}

// holding logs in as a new user who has only these ACLs.
func (g guarded) holding(acls ...acl) *client {
	g.t.Helper()
	user := newName()
	g.grant(user, acls...)
	return g.enrol(user)
}

// codeOf returns the first error anywhere in the reply to a request.
func (c *client) codeOf(req kmsg.Request) int16 {
	c.t.Helper()
	return firstCode(reflect.ValueOf(ask[kmsg.Response](c, req)).Elem())
}

func firstCode(v reflect.Value) (code int16) {
	if v.Kind() == reflect.Slice {
		for i := 0; i < v.Len() && code == 0; i++ {
			code = firstCode(v.Index(i))
		}
	} else if v.Kind() == reflect.Struct {
		if field := v.FieldByName("ErrorCode"); field.IsValid() {
			code = int16(field.Int())
		}
		for i := 0; i < v.NumField() && code == 0; i++ {
			code = firstCode(v.Field(i))
		}
	}
	return code
}

// aclsRequest asks for all the ACLs of a user.
func aclsRequest(user string) *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		Version: 3, ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Principal: new("User:" + user), Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

func deletionOf(f *kmsg.DescribeACLsRequest) *kmsg.DeleteACLsRequest {
	return &kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{{
		ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
	}}}
}

type (
	entity     = kmsg.AlterClientQuotasRequestEntryEntity
	quotaOp    = kmsg.AlterClientQuotasRequestEntryOp
	quotaMatch = kmsg.DescribeClientQuotasRequestComponent
)

func userEntity(name string) []entity { return []entity{{Type: "user", Name: &name}} }

func quotaRequest(of []entity, ops ...quotaOp) *kmsg.AlterClientQuotasRequest {
	return &kmsg.AlterClientQuotasRequest{Version: 1, Entries: []kmsg.AlterClientQuotasRequestEntry{{Entity: of, Ops: ops}}}
}

func quotasRequest(user string, others ...quotaMatch) *kmsg.DescribeClientQuotasRequest {
	return &kmsg.DescribeClientQuotasRequest{Version: 1, Components: append(others, quotaMatch{EntityType: "user", Match: &user})}
}
