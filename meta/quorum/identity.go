package quorum

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/hashicorp/raft"

	"firn/internal/envelope"
	"firn/internal/peer"
	"firn/internal/vfs"
)

func identityFormat() envelope.Format { return envelope.Format{Magic: "FIRNNODE", Version: 1} }

func logPath(dir string) string { return filepath.Join(dir, "raft.db") }

// identify returns the name under which the log in dir takes part in Raft. A new
// log gets a new name, since it has none of the old one's entries or votes.
func identify(dir string, node int32, hasState bool) (id peer.ID, err error) {
	path := filepath.Join(dir, "identity")
	if _, err := os.Stat(logPath(dir)); errors.Is(err, fs.ErrNotExist) {
		if hasState {
			return id, fmt.Errorf("the Raft log in %s is missing; restore that folder, or empty the data folder to copy from other nodes", dir)
		}
		id = peer.ID{Node: node, Directory: uuid.NewString()}
		return id, identityFormat().WriteJSON(vfs.OS{}, path, id)
	}
	if err := identityFormat().ReadJSON(vfs.OS{}, path, &id); err != nil {
		return id, err
	}
	if id.Node != node {
		return id, fmt.Errorf("the data folder belongs to node %d, but node.id is %d", id.Node, node)
	}
	return id, nil
}

// A member's name is also its address to Raft. So a node that moves changes no configuration.
func serverOf(id peer.ID) (raft.ServerID, raft.ServerAddress) {
	name := fmt.Sprint(id.Node, "/", id.Directory)
	return raft.ServerID(name), raft.ServerAddress(name)
}

func idOf[Name ~string](name Name) peer.ID {
	digits, directory, _ := strings.Cut(string(name), "/")
	node, _ := strconv.ParseInt(digits, 10, 32) // serverOf wrote it
	return peer.ID{Node: int32(node), Directory: directory}
}
