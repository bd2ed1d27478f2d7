package kafkaapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/internal/telemetry"
)

// apis lists the requests that Firn serves. A version implies behaviour, so each
// range is what has been implemented, and not what kmsg can decode.
func apis() []api {
	return []api{
		{key: kmsg.Produce, max: 13, begin: beginProduce, pipelined: true},
		// Older fetches cannot carry today's record format. They are decoded only to say so.
		{key: kmsg.Fetch, min: minFetchVersion, max: 18, begin: beginFetch},
		serve(11, (*call).listOffsets),
		serve(13, (*call).metadata),
		serve(0, (*call).describeTopicPartitions),
		serve(6, (*call).findCoordinator),
		serve(5, (*call).apiVersions),
		serve(7, (*call).createTopics),
		serve(6, (*call).deleteTopics),
		serve(2, (*call).deleteRecords),
		serve(5, (*call).initProducerID),
		serve(4, (*call).offsetForLeaderEpoch),
		serve(4, (*call).describeConfigs),
		serve(2, (*call).alterConfigs),
		serve(5, (*call).describeLogDirs),
		serve(3, (*call).createPartitions),
		serve(1, (*call).incrementalAlterConfigs),
		serve(1, (*call).listConfigResources),
		serve(2, (*call).describeCluster),
		serve(1, (*call).alterPartitionReassignments),
		serve(0, (*call).listPartitionReassignments),
		serve(2, (*call).electLeaders),
		serve(2, (*call).describeQuorum),
		serve(0, (*call).unregisterBroker),

		serve(9, (*call).joinGroup),
		serve(5, (*call).syncGroup),
		serve(4, (*call).heartbeat),
		serve(5, (*call).leaveGroup),
		serve(1, (*call).consumerGroupHeartbeat),
		serve(1, (*call).consumerGroupDescribe),
		serve(5, (*call).listGroups),
		serve(6, (*call).describeGroups),
		serve(3, (*call).deleteGroups),
		{key: kmsg.OffsetCommit, max: 10, begin: beginOffsetCommit, pipelined: true},
		serve(10, (*call).offsetFetch),
		serve(0, (*call).offsetDelete),
		serve(6, (*call).txnOffsetCommit),

		serve(3, (*call).addPartitionsToTxn), // later versions are for brokers
		serve(4, (*call).addOffsetsToTxn),
		serve(5, (*call).endTxn),
		serve(2, (*call).writeTxnMarkers),
		serve(0, (*call).describeProducers),
		serve(0, (*call).describeTransactions),
		serve(2, (*call).listTransactions),

		serve(1, (*call).saslHandshake),
		serve(2, (*call).saslAuthenticate),
		serve(3, (*call).describeACLs).from(1), // the first version cannot tell of prefixes
		serve(3, (*call).createACLs).from(1),
		serve(3, (*call).deleteACLs).from(1),
		serve(0, (*call).describeUsers),
		serve(0, (*call).alterUsers),
		serve(1, (*call).describeQuotas),
		serve(1, (*call).alterQuotas),
	}
}

// api is one kind of request.
type api struct {
	key      kmsg.Key
	min, max int16
	// begin runs as the request is read, and what it returns runs in the reply's turn.
	begin func(*call, kmsg.Request) (answer, error)
	// pipelined means that begin has the request's whole effect, so the next may
	// begin at once, and that it keeps none of the request's bytes.
	pipelined bool
	timer     telemetry.Timer
}

func (a api) from(version int16) api {
	a.min = version
	return a
}

// answer waits for a request's outcome. A nil answer means that no reply is due.
type answer func() kmsg.Response

// serve makes an api of a handler that fills in a reply, for versions 0 to maxVersion.
func serve[Request kmsg.Request, Response kmsg.Response](maxVersion int16, handle func(*call, Request, Response)) api {
	var kind Request
	return api{key: kmsg.Key(kind.Key()), max: maxVersion, begin: func(c *call, req kmsg.Request) (answer, error) {
		return func() kmsg.Response {
			resp := req.ResponseKind()
			handle(c, req.(Request), resp.(Response))
			if c.changed.Load() {
				c.Meta.Spread(c.open) // since the client's next request may go to any broker
			}
			return resp
		}, nil
	}}
}
