package config

// Limits bound what clients can make a broker hold.
type Limits struct {
	Connections, ConnectionsPerAddress int
	// RequestMemory is the bytes that all requests in flight share.
	RequestMemory int64
	// Partitions bounds the cluster's, and the next two what one broker coordinates.
	Partitions, Groups, TransactionalIDs int
	ProducersPerPartition                int
}

func (l *loader) limits() Limits {
	return Limits{
		Connections:           int(l.number("max.connections")),
		ConnectionsPerAddress: int(l.number("max.connections.per.ip")),
		RequestMemory:         l.number("queued.max.request.bytes"),
		Partitions:            int(l.number("max.partitions")),
		Groups:                int(l.number("max.groups")),
		TransactionalIDs:      int(l.number("max.transactional.ids")),
		ProducersPerPartition: int(l.number("max.producers.per.partition")),
	}
}
