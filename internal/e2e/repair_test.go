package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// harms return a file's new contents, or nil to remove it.
var harms = map[string]func([]byte) []byte{
	"record": flip,
	"offset": func(data []byte) []byte { data[7] ^= 1; return data },
	"epoch":  func(data []byte) []byte { data[15] ^= 4; return data },
	"halved": halve,
	"gone":   func([]byte) []byte { return nil },
}

func glob(t *testing.T, pattern ...string) []string {
	paths, err := filepath.Glob(filepath.Join(pattern...))
	require.NoError(t, err)
	return paths
}

// harm makes a new file, since a folder bucket shares the old one with the partition.
func harm(t *testing.T, path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.Remove(path))
	if data = change(data); data != nil {
		require.NoError(t, os.WriteFile(path, data, 0o644))
	}
}

func awaitUploads(t *testing.T, bucket, topic string) {
	until(t, "segments are uploaded", func() bool { return len(glob(t, bucket, "segments/*", topic, "*/*/*/*.index")) >= 3 })
}

func TestADamagedReplicaIsCopiedAfreshAndSpreadsNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, false, "leader.imbalance.check.interval.seconds=1", "log.segment.bytes=250000")
	c.start(1, 2, 3)
	streams := map[string]*stream{}
	for name := range harms {
		streams[name] = c.streamOn([]int32{1, 2, 3}, name, "remote.storage.enable=false")
		streams[name].write(600_000)
	}
	require.NoError(t, c.node(1).Stop())
	for name, change := range harms {
		harm(t, glob(t, c.node(1).DataDir, name+"-0/*.log")[1], change)
	}
	c.start(1)
	for name, s := range streams {
		c.awaitLeader(1, name, 1)
		s.verify(0)
		c.verifyOn(s, 1, 2, 3)
		require.Contains(t, c.node(1).Log(), `copied afresh from its leader and the bucket" partition=`+name)
	}
	c.awaitHealth(1, 2, 3)
	until(t, "the damaged copies are gone", func() bool { return len(glob(t, c.node(1).DataDir, "damaged/*")) == 0 })
}

func TestADamagedSegmentIsReadFromTheBucket(t *testing.T) {
	t.Parallel()
	bucket := t.TempDir()
	firn, streams := start(t, "bucket.url=file://"+bucket, "log.segment.bytes=250000"), map[string]*stream{}
	for name := range harms {
		streams[name] = newStream(t, firn, name)
		streams[name].write(900_000)
		awaitUploads(t, bucket, name)
	}
	require.NoError(t, firn.Stop())
	for name, change := range harms {
		harm(t, glob(t, firn.DataDir, name+"-0/*.log")[1], change)
	}
	require.NoError(t, firn.Restart(deadline(t)))
	for _, s := range streams {
		s.verify(0)
	}
}

func TestALogThatLostItsEndWithoutATraceDoesNotLead(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, false)
	c.start(1, 2, 3)
	// Whichever node comes back last has one of them.
	streams := map[int32]*stream{}
	for id := int32(1); id <= 3; id++ {
		streams[id] = c.streamOn([]int32{1, 2, 3}, fmt.Sprint("shortened-on-", id), "remote.storage.enable=false")
		streams[id].write(10_000)
	}
	c.kill(1, 2, 3)
	for id, s := range streams {
		require.NoError(t, os.RemoveAll(filepath.Join(c.node(id).DataDir, "journal")))
		require.NoError(t, os.Truncate(glob(t, c.node(id).DataDir, s.topic+"-0/*.log")[0], 0))
	}
	c.start(1, 2, 3)
	c.awaitHealth(1, 2, 3)
	for _, s := range streams {
		s.verify(0)
	}
}

func TestANodeWithADamagedRaftLogStaysOut(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, false)
	c.start(1, 2, 3)
	c.kill(3)
	log := filepath.Join(c.node(3).DataDir, "meta/raft/raft.db")
	for _, change := range []func([]byte) []byte{
		func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("127.0.0.1"), []byte("127.0.0.3")) },
		func(data []byte) []byte { return data[:2*os.Getpagesize()] },
	} {
		harm(t, log, change)
		require.ErrorContains(t, c.begin(3)(), "empty the data folder")
	}
}

func TestEveryKindOfDamagedObjectIsUploadedAgain(t *testing.T) {
	t.Parallel()
	bucket := t.TempDir()
	firn := start(t, "bucket.url=file://"+bucket, "log.segment.bytes=250000", "bucket.audit.interval.ms=100")
	newStream(t, firn, "kept").write(900_000)
	awaitUploads(t, bucket, "kept")
	for _, pattern := range []string{"segments/*/*/*/*/*/*.log", "segments/*/*/*/*/*/*.index", "tails/*/*.tail", "metadata/*/*.gz", "points/*/*.gz"} {
		for _, name := range []string{"record", "gone"} {
			flush(t, firn)
			for _, path := range glob(t, bucket, pattern) {
				harm(t, path, harms[name])
			}
			until(t, pattern+" are whole after: "+name, func() bool {
				_, err := offline(t, firn, "bucket", "verify", "--deep")
				return err == nil && len(glob(t, bucket, pattern)) > 0
			})
		}
	}
}

func TestAFailedColdReadHasAnotherReplicaUploadTheObjectAgain(t *testing.T) {
	t.Parallel()
	bucket := t.TempDir()
	c := newCluster(t, 3, false, "bucket.url=file://"+bucket, "log.segment.bytes=250000", "bucket.audit.interval.ms=-1")
	c.start(1, 2, 3)
	s := c.streamOn([]int32{1, 2}, "moved")
	s.write(900_000)
	awaitUploads(t, bucket, s.topic)
	flush(t, c.node(1))
	c.move(1, s.topic, 3, 2)
	require.False(t, slices.Contains(c.localSegments(3, s.topic), fmt.Sprintf("%020d.log", 0)))
	objects := glob(t, bucket, "segments/*", s.topic, "*/*/*/*.log")
	harm(t, objects[0], harms["gone"])
	harm(t, objects[1], flip)
	c.verifyOn(s, 3)
}
