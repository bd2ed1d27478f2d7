//go:build realparts

package compat

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"firn/localstack/launch"
)

// closed stands for the reply of a broker that hangs up.
const closed = "Closes the connection"

type versionTable map[int16]kmsg.ApiVersionsResponseApiKey

func advertisedBy(t *testing.T, addr string) versionTable {
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	defer conn.Close()
	resp, err := launch.Exchange(conn, kmsg.NewPtrApiVersionsRequest())
	require.NoError(t, err)
	table := versionTable{}
	for _, api := range resp.(*kmsg.ApiVersionsResponse).ApiKeys {
		table[api.ApiKey] = api
	}
	return table
}

// side is one of the two clusters of the differential test.
type side struct {
	t     *testing.T
	addrs []string // of node i+1
	conns map[int32]net.Conn
	// own are the versions that it serves, and tried those of the script.
	own, tried versionTable
	// lags means that it answers a change before all brokers have it.
	lags bool
	tier func(topic string)

	random *rand.Rand
	// epoch is the time of the first record, in milliseconds.
	epoch int64
	names int
	// aliases stand for the ids that differ from one cluster to the next.
	aliases    map[any]string
	transcript []exchange

	// history is a topic that no case changes. The coordinators are node ids.
	history                          topic
	groupCoordinator, txnCoordinator int32

	// The rest describes the case in hand, which may change it.
	version int16
	to      int32
	// final means that an error which asks for a retry is the answer.
	final bool
	// then is asked afterwards, and its reply counts as part of the case's.
	then func() kmsg.Response
	// omit is a pattern for fields that are not compared, and only has the groups of a list that are.
	omit string
	only map[string]bool
}

type exchange struct {
	request, name string
	version       int16
	reply         []string
}

func newSide(addrs []string, epoch int64) *side {
	s := &side{addrs: addrs, epoch: epoch, conns: map[int32]net.Conn{}, aliases: map[any]string{}, tier: func(string) {}}
	s.random = rand.New(rand.NewPCG(*scriptSeed, 0))
	return s
}

func (s *side) play(t *testing.T) {
	s.t = t
	defer func() {
		for node := range s.conns {
			s.hangUp(node)
		}
	}()
	s.prepare()
	parts := script()
	s.random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	for _, part := range parts {
		part(s)
	}
}

func (s *side) newName() string {
	s.names++
	return fmt.Sprint("n", s.names)
}

// cases change a valid request, or the scene that it meets, by what they call the outcome.
type cases[Request kmsg.Request] map[string]func(Request)

// try sends a valid request and each case of it to a node, at every version that Firn advertises.
func try[Request kmsg.Request](s *side, node int32, valid func() Request, variations cases[Request]) {
	var kind Request
	all := cases[Request]{"valid": func(Request) {}}
	maps.Copy(all, variations)
	names := slices.Sorted(maps.Keys(all))
	for s.version = s.tried[kind.Key()].MinVersion; s.version <= s.tried[kind.Key()].MaxVersion; s.version++ {
		s.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names {
			s.to, s.final, s.then = node, false, nil
			req := valid()
			all[name](req)
			req.SetVersion(s.version)
			reply := s.render(s.sendAsServed(req))
			if s.then != nil {
				reply = append(reply, s.render(s.then())...)
			}
			s.transcript = append(s.transcript, exchange{kmsg.NameForKey(req.Key()), name, s.version, reply})
		}
	}
}

// elsewhere sends the case to a node that is not in charge.
func elsewhere[Request kmsg.Request](s *side) func(Request) {
	return func(Request) { s.to, s.final = s.to%3+1, true }
}

// sendAsServed gets round the old versions that Kafka has dropped. It sends what such a
// request says in the oldest version left, and keeps of the reply what the old one holds.
func (s *side) sendAsServed(req kmsg.Request) kmsg.Response {
	oldest := s.own[req.Key()].MinVersion
	if req.Key() == kmsg.Produce.Int16() && s.lags {
		oldest = 3 // it advertises more, for librdkafka's sake
	}
	if req.GetVersion() >= oldest {
		return s.send(s.to, req, s.final)
	}
	newer, older := kmsg.RequestForKey(req.Key()), req.ResponseKind()
	newer.SetVersion(req.GetVersion())
	require.NoError(s.t, newer.ReadFrom(req.AppendTo(nil)))
	newer.SetVersion(oldest)
	resp := s.send(s.to, newer, s.final)
	if resp == nil {
		return nil
	}
	backdate(resp)
	resp.SetVersion(req.GetVersion())
	require.NoError(s.t, older.ReadFrom(resp.AppendTo(nil)))
	return older
}

// backdate fills in the fields that only dropped versions have.
func backdate(resp kmsg.Response) {
	switch resp := resp.(type) {
	case *kmsg.ListOffsetsResponse:
		if p := &resp.Topics[0].Partitions[0]; p.Offset >= 0 {
			p.OldStyleOffsets = []int64{p.Offset}
		}
	case *kmsg.DescribeConfigsResponse:
		for i, c := range resp.Resources[0].Configs {
			resp.Resources[0].Configs[i].IsDefault = c.Source == kmsg.ConfigSourceDefaultConfig
		}
	}
}

var passingError = regexp.MustCompile(`ErrorCode=(NOT_LEADER_|LEADER_NOT_AVAILABLE|COORDINATOR_|NOT_COORDINATOR|CONCURRENT_TRANSACTIONS|OFFSET_NOT_AVAILABLE|KAFKA_STORAGE_ERROR)`)

// send returns nil if the node hangs up. Unless the first answer is final, it waits out those that ask for a retry.
func (s *side) send(node int32, req kmsg.Request, final bool) kmsg.Response {
	for began := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		if s.conns[node] == nil {
			conn, err := net.Dial("tcp", s.addrs[node-1])
			require.NoError(s.t, err)
			s.conns[node] = conn
		}
		require.NoError(s.t, s.conns[node].SetDeadline(time.Now().Add(patience)))
		resp, err := launch.Exchange(s.conns[node], req)
		if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
			s.hangUp(node)
			return nil
		}
		require.NoError(s.t, err, "%#v", req)
		reply := strings.Join(s.render(resp), "\n")
		if final || !passingError.MatchString(reply) {
			if s.lags && changesMetadata(req) {
				s.settle()
			}
			return resp
		}
		require.Less(s.t, time.Since(began), patience, "%#v gets\n%s", req, reply)
	}
}

func (s *side) hangUp(node int32) {
	s.conns[node].Close()
	delete(s.conns, node)
}

// ask sets the scene with a request that must succeed.
func ask[Response kmsg.Response](s *side, node int32, req kmsg.Request) Response {
	s.t.Helper()
	resp := s.send(node, req, false)
	require.NotRegexp(s.t, `ErrorCode=[A-Z]|`+closed, strings.Join(s.render(resp), "\n"), "%#v", req)
	return resp.(Response)
}

// observe adds the reply to a later request to the case.
func (s *side) observe(node int32, req kmsg.Request) {
	s.then = func() kmsg.Response { return s.send(node, req, false) }
}

func changesMetadata(req kmsg.Request) bool {
	return slices.Contains([]kmsg.Key{
		kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs,
		kmsg.AlterPartitionAssignments, kmsg.ElectLeaders, kmsg.AlterClientQuotas, kmsg.AlterUserSCRAMCredentials,
	}, kmsg.Key(req.Key()))
}

// settle returns once every broker has all changes so far, which it tells by a later one.
func (s *side) settle() {
	s.lags = false
	defer func() { s.lags = true }()
	stamp := fmt.Sprint(time.Now().UnixMicro())
	ask[kmsg.Response](s, 1, incrementalAlter(kmsg.ConfigResourceTypeBroker, "", "log.segment.delete.delay.ms", stamp))
	for node := range int32(3) {
		s.await(node+1, describeConfigs(kmsg.ConfigResourceTypeBroker, ""), stamp)
	}
}

// await asks until the reply matches a pattern.
func (s *side) await(node int32, req kmsg.Request, pattern string) {
	s.t.Helper()
	wanted := regexp.MustCompile(pattern)
	for began := time.Now(); ; time.Sleep(time.Millisecond) {
		reply := strings.Join(s.render(s.send(node, req, true)), "\n")
		if wanted.MatchString(reply) {
			return
		}
		require.Less(s.t, time.Since(began), patience, "no %q in\n%s", pattern, reply)
	}
}
