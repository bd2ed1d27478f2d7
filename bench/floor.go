package main

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"firn/ingest/batch"
	"firn/internal/vfs"
)

const (
	// recordBytes is what a value takes in a large batch.
	recordBytes = 110
	// The floors move pieceBytes at a time, and that of a produce syncs after each floorSyncBytes.
	pieceBytes, floorSyncBytes = 1 << 20, 4 << 20
)

// measureProduceFloor does no more with a run's bytes than any broker must: socket, checksum and synced file.
func (b *bench) measureProduceFloor() error {
	size := int64(b.size) / valueBytes * recordBytes / floorSyncBytes * floorSyncBytes
	for range b.runs {
		err := b.withFile(func(file vfs.File) error {
			if err := prepareMachine(); err != nil {
				return err
			}
			cpu, err := overLoopback(func(conn net.Conn) error { return store(conn, file, size) }, func(conn net.Conn) error {
				return inPieces(size, func(piece []byte, _ int64) error {
					_, err := conn.Write(piece)
					return err
				})
			})
			b.results.add(row{floorScenario, produceCPU}, firn, cpu.Seconds()/(float64(size)/recordBytes*valueBytes/(1<<30)))
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// sendfileFloor sends the very files that Firn serves a topic from.
func (t *topic) sendfileFloor() (c cost, err error) {
	paths, err := filepath.Glob(filepath.Join(t.broker.dataDir, t.name+"-*", "*.log"))
	if err != nil {
		return c, err
	}
	c.brokerCPU, err = overLoopback(func(conn net.Conn) error {
		for _, path := range paths {
			file, err := vfs.OS{}.Open(path)
			if err != nil {
				return err
			}
			size, err := file.Size()
			if err = errors.Join(err, file.SendTo(conn, 0, size), file.Close()); err != nil {
				return err
			}
		}
		return nil
	}, func(conn net.Conn) error {
		_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{conn}, make([]byte, pieceBytes))
		return err
	})
	return c, err
}

func store(conn net.Conn, file vfs.File, size int64) error {
	return inPieces(size, func(piece []byte, at int64) error {
		_, err := io.ReadFull(conn, piece)
		if batch.Checksum(0, piece); err == nil {
			_, err = file.WriteAt(piece, at)
		}
		if err == nil && (at+pieceBytes)%floorSyncBytes == 0 {
			err = file.Sync()
		}
		return err
	})
}

func inPieces(size int64, do func(piece []byte, at int64) error) (err error) {
	piece := make([]byte, pieceBytes)
	for at := int64(0); at < size && err == nil; at += pieceBytes {
		err = do(piece, at)
	}
	return err
}

// measureSync times the sync of one small batch that is appended to a file.
func (b *bench) measureSync() error {
	return b.withFile(func(file vfs.File) error {
		var times samples
		for data := make([]byte, narrowShape().batchBytes); len(times) < 500; {
			_, err := file.WriteAt(data, int64(len(times)*len(data)))
			began := time.Now()
			if err = errors.Join(err, file.Sync()); err != nil {
				return err
			}
			times = append(times, milliseconds(time.Since(began)))
		}
		b.results.add(row{floorScenario, syncTime}, firn, times.median())
		return nil
	})
}

func (b *bench) withFile(use func(vfs.File) error) error {
	path := filepath.Join(b.workDir, "floor")
	file, err := vfs.OS{}.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close(), os.Remove(path))
}

// overLoopback runs the two ends of a connection, and returns the CPU time of the server's thread.
func overLoopback(server, client func(net.Conn) error) (cpu time.Duration, _ error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return 0, err
	}
	var ends errgroup.Group
	ends.Go(func() error { return errors.Join(client(near), near.Close()) })
	ends.Go(func() error {
		far, err := listener.Accept()
		if err != nil {
			return err
		}
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		before := threadCPU()
		err = server(far)
		cpu = threadCPU() - before
		return errors.Join(err, far.Close())
	})
	err = ends.Wait()
	return cpu, err
}

func threadCPU() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used) // every thread has this clock
	return time.Duration(used.Nano())
}
