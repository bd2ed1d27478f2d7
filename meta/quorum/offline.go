package quorum

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"firn/internal/vfs"
)

// keyTerm is where Raft keeps its term.
const keyTerm = "CurrentTerm"

// Seed makes an empty folder that of a group's only voter, whose log ends with a snapshot.
func Seed(dir string, node int32, term, index uint64, write func(io.Writer) error) error {
	self, err := identify(dir, node, false)
	if err != nil {
		return err
	}
	logs, err := raftboltdb.NewBoltStore(logPath(dir))
	if err != nil {
		return err
	}
	if err := errors.Join(logs.SetUint64([]byte(keyTerm), term), logs.Close()); err != nil {
		return err
	}
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(dir, keptSnapshots, hclog.NewNullLogger())
	if err != nil {
		return err
	}
	id, address := serverOf(self)
	_, names := raft.NewInmemTransport(address) // only to spell the address
	sink, err := snapshots.Create(raft.SnapshotVersionMax, index, term, raft.Configuration{Servers: []raft.Server{{ID: id, Address: address}}}, index, names)
	if err != nil {
		return err
	}
	if err := write(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return errors.Join(sink.Close(), vfs.OS{}.SyncDir(dir))
}

// Read visits a node's latest snapshot, if it has one, and then the commands after it.
func Read(dir string, node int32, snapshot func(io.Reader) error, command func(term, index uint64, data []byte) error) error {
	if _, err := os.Stat(logPath(dir)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if _, err := identify(dir, node, true); err != nil {
		return err
	}
	after, err := readSnapshot(dir, snapshot)
	if err != nil {
		return err
	}
	logs, err := raftboltdb.NewBoltStore(logPath(dir))
	if err != nil {
		return err
	}
	defer logs.Close()
	last, err := logs.LastIndex()
	for index := after + 1; err == nil && index <= last; index++ {
		var entry raft.Log
		if err = logs.GetLog(index, &entry); err == nil && entry.Type == raft.LogCommand {
			err = command(entry.Term, index, entry.Data)
		}
	}
	return err
}

func readSnapshot(dir string, visit func(io.Reader) error) (index uint64, _ error) {
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(dir, keptSnapshots, hclog.NewNullLogger())
	if err != nil {
		return 0, err
	}
	saved, err := snapshots.List()
	if err != nil || len(saved) == 0 {
		return 0, err
	}
	_, r, err := snapshots.Open(saved[0].ID)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	return saved[0].Index, visit(r)
}
