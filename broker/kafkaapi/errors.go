package kafkaapi

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"firn/ingest"
	"firn/ingest/batch"
	"firn/meta"
	"firn/meta/controller"
	"firn/tiering"
)

// codes maps the domain's errors to Kafka's. The first match counts: damage in a
// stored batch is the broker's trouble, and not a producer's corrupt message.
var codes = []struct {
	err  error
	code *kerr.Error
}{
	{ingest.ErrStorage, kerr.KafkaStorageError},
	{ingest.ErrNoRoom, kerr.KafkaStorageError},
	{tiering.ErrNotYet, kerr.OffsetNotAvailable},
	{tiering.ErrCold, kerr.KafkaStorageError},
	{meta.ErrUnavailable, kerr.RequestTimedOut},
	{context.DeadlineExceeded, kerr.RequestTimedOut},
	{context.Canceled, kerr.RequestTimedOut},

	{tiering.ErrOutOfRange, kerr.OffsetOutOfRange},
	{ingest.ErrNotLeader, kerr.NotLeaderForPartition},
	{ingest.ErrTooFewReplicas, kerr.NotEnoughReplicas},
	{ingest.ErrOutOfOrder, kerr.OutOfOrderSequenceNumber},
	{ingest.ErrProducerEpoch, kerr.InvalidProducerEpoch},
	{ingest.ErrTooManyProducers, kerr.PolicyViolation},
	{ingest.ErrNoTransaction, kerr.InvalidTxnState},
	{ingest.ErrInTransaction, kerr.InvalidTxnState},
	{ingest.ErrCoordinatorFenced, kerr.TransactionCoordinatorFenced},

	{batch.ErrCorrupt, kerr.CorruptMessage},
	{batch.ErrInvalid, kerr.InvalidRecord},
	{batch.ErrOldFormat, kerr.UnsupportedForMessageFormat},
	{batch.ErrTooLarge, kerr.MessageTooLarge},
	{batch.ErrTimestamp, kerr.InvalidTimestamp},

	{controller.ErrUnknownTopic, kerr.UnknownTopicOrPartition},
	{controller.ErrUnknownTopicID, kerr.UnknownTopicID},
	{controller.ErrTopicExists, kerr.TopicAlreadyExists},
	{controller.ErrTopicName, kerr.InvalidTopicException},
	{controller.ErrReservedName, kerr.InvalidRequest},
	{controller.ErrPartitions, kerr.InvalidPartitions},
	{controller.ErrTooManyPartitions, kerr.PolicyViolation},
	{controller.ErrReplicationFactor, kerr.InvalidReplicationFactor},
	{controller.ErrAssignment, kerr.InvalidReplicaAssignment},
	{controller.ErrStaleLeader, kerr.NotLeaderForPartition},
	{controller.ErrElectionNotNeeded, kerr.ElectionNotNeeded},
	{controller.ErrNoPreferred, kerr.PreferredLeaderNotAvailable},
	{controller.ErrNoCandidate, kerr.EligibleLeadersNotAvailable},
	{controller.ErrNotMoving, kerr.NoReassignmentInProgress},
	{controller.ErrUnknownBroker, kerr.BrokerIDNotRegistered},
	{controller.ErrBrokerInUse, kerr.InvalidRequest},
}

// code returns Kafka's code for an error, which is 0 for nil.
func (s *Server) code(err error) int16 {
	if err == nil {
		return 0
	}
	if known, ok := errors.AsType[*kerr.Error](err); ok {
		return known.Code
	}
	for _, c := range codes {
		if errors.Is(err, c.err) {
			return c.code.Code
		}
	}
	s.warn("a request failed", "err", err)
	return kerr.UnknownServerError.Code
}

// codeFor is code for a client that may be too old to know that KAFKA_STORAGE_ERROR is worth a retry.
func (s *Server) codeFor(err error, knowsStorageError bool) int16 {
	code := s.code(err)
	if code == kerr.KafkaStorageError.Code && !knowsStorageError {
		return kerr.NotLeaderForPartition.Code
	}
	return code
}

// explain returns an error's code and its message for the client.
func (s *Server) explain(err error) (int16, *string) { return s.code(err), message(err) }

func message(err error) *string {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, meta.ErrUnavailable):
		return new("The cluster's metadata cannot be changed just now; most voters must be up. The change may still take effect.")
	case errors.Is(err, ingest.ErrStorage), errors.Is(err, tiering.ErrCold):
		return new("The broker's storage cannot answer just now; its log has the cause.") // and paths that are not the client's business
	}
	return new(fmt.Sprintf("%.2000s", err))
}

// refusal is one of Kafka's errors with a sentence for the user.
type refusal struct {
	code *kerr.Error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.code }

func refuse(code *kerr.Error, format string, args ...any) error {
	return refusal{code, fmt.Sprintf(format, args...)}
}
