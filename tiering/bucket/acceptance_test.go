package bucket_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"firn/internal/vfs"
	"firn/tiering/bucket"
	"firn/tiering/bucket/buckettest"
)

// large takes two parts.
const large = 17 << 20

var (
	otherBucket   = flag.String("bucket", "", "the s3://name/prefix that TestAnyBucket tries in place of a folder, with the environment's credentials")
	otherEndpoint = flag.String("endpoint", "", "its endpoint")
)

func TestAnyBucketPassesAcceptance(t *testing.T) {
	o := bucket.Options{URL: "file://" + t.TempDir()}
	if *otherBucket != "" {
		o = bucket.Options{URL: *otherBucket, Endpoint: *otherEndpoint, Driver: "aws"}
	}
	accept(t, o)
}

func TestAFolderInMemoryPassesAcceptance(t *testing.T) {
	accept(t, bucket.Options{URL: "file://" + t.TempDir(), FS: vfs.NewMem()})
}

func TestS3DriversPassAcceptanceOnAFake(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		accept(t, bucket.Options{URL: "s3://firn", Endpoint: buckettest.Fake(t), Driver: driver})
	})
}

// accept is what every driver must do. Each case has a prefix of its own below root.
func accept(t *testing.T, root bucket.Options) {
	at := func(t *testing.T, prefix string) bucket.Bucket {
		o := root
		o.URL += "/" + t.Name() + "/" + prefix
		return open(t, o)
	}

	t.Run("ObjectsOfAnySizeReadBack", func(t *testing.T) {
		b := at(t, "a")
		for _, size := range []int{0, 1, 300_000, large} {
			data := random(size)
			require.NoError(t, b.Put(t.Context(), "replaced", bucket.Bytes(data)))
			require.True(t, bytes.Equal(data, read(t, b, "replaced")), "size %d", size)
		}
		require.Equal(t, []bucket.Object{{Key: "replaced", Size: large}}, collect(t, b.List(t.Context(), "")))
		require.Empty(t, collect(t, b.Unfinished(t.Context())))
	})

	t.Run("ARangeIsWholeOrAnError", func(t *testing.T) {
		b := at(t, "a")
		require.NoError(t, b.Put(t.Context(), "k", bucket.Bytes([]byte("0123456789"))))
		for r, want := range map[[2]int64]string{
			{0, 1}: "0", {0, 10}: "0123456789", {3, 4}: "3456", {9, 1}: "9",
			{1, -1}: "123456789", {7, -1}: "789", {10, -1}: "", {0, 0}: "", {4, 0}: "", {10, 0}: "",
		} {
			got, err := bucket.ReadAll(t.Context(), b, "k", r[0], r[1])
			require.NoError(t, err, r)
			require.Equal(t, want, string(got), r)
		}
		for _, r := range [][2]int64{{0, 11}, {9, 2}, {10, 1}, {11, -1}, {11, 0}, {500, 5}} {
			_, err := b.Get(t.Context(), "k", r[0], r[1])
			require.ErrorIs(t, err, io.ErrUnexpectedEOF, r)
		}
	})

	t.Run("AMissingKeyIsNotFoundAtOnce", func(t *testing.T) {
		b := at(t, "a")
		put(t, b, "dir/k")
		for _, key := range []string{"missing", "dir", "dir/k/below"} {
			_, err := b.Get(t.Context(), key, 0, 1)
			require.ErrorIs(t, err, bucket.ErrNotFound)
			require.NotErrorIs(t, err, bucket.ErrRefused)
			require.ErrorContains(t, err, key)
			require.NoError(t, b.Delete(t.Context(), key))
		}
		require.Equal(t, []string{"dir/k"}, keys(t, b, ""))
	})

	t.Run("ListIsRecursiveAndSortedByKey", func(t *testing.T) {
		b := at(t, "a")
		all := []string{".t/x", "t-1/x", "t.x", "t/0/x", "t/1", "t0", "u v+w%20=é&/x"}
		put(t, b, all...)
		require.Equal(t, all, keys(t, b, ""))
		require.Equal(t, []string{"t/0/x", "t/1"}, keys(t, b, "t/"))
		require.Empty(t, keys(t, b, "none/"))
		require.Equal(t, all[6], string(read(t, b, all[6])))
		for range b.List(t.Context(), "") {
			break
		}
		require.Error(t, failure(b.List(t.Context(), "t")))
	})

	t.Run("ListAndDeleteSpanPages", func(t *testing.T) {
		b := at(t, "a")
		var all []string
		for i := range 1010 {
			all = append(all, fmt.Sprintf("%04d", i))
		}
		var wg sync.WaitGroup
		for some := range slices.Chunk(all, 128) {
			wg.Go(func() { put(t, b, some...) })
		}
		wg.Wait()
		require.Equal(t, all, keys(t, b, ""))
		require.NoError(t, b.Delete(t.Context()))
		require.NoError(t, b.Delete(t.Context(), append([]string{"missing"}, all[1:]...)...))
		require.Equal(t, all[:1], keys(t, b, ""))
	})

	t.Run("NothingOutsideThePrefixIsSeenOrTouched", func(t *testing.T) {
		a, ab := at(t, "a"), at(t, "ab")
		put(t, ab, "k")
		require.Empty(t, keys(t, a, ""))
		for _, key := range []string{"../ab/k", "", ".", "/k", "k/", "x//k", "k\x00", "k~upload-1-1"} {
			require.Error(t, a.Put(t.Context(), key, bucket.Bytes(nil)), key)
			require.Error(t, a.Delete(t.Context(), key), key)
			_, err := a.Get(t.Context(), key, 0, -1)
			require.ErrorContains(t, err, "invalid")
		}
		require.Error(t, failure(a.List(t.Context(), "../ab/")))
		require.Error(t, ab.Abort(t.Context(), bucket.Upload{Key: "k"}))
		require.Equal(t, []string{"k"}, keys(t, ab, ""))
	})

	t.Run("AFailedPutLeavesNothing", func(t *testing.T) {
		b, data := at(t, "a"), random(large)
		for _, size := range []int64{100, large} {
			short := bucket.Body{ReaderAt: bytes.NewReader(data[:size-1]), Size: size}
			require.ErrorIs(t, b.Put(t.Context(), "short", short), io.ErrUnexpectedEOF)
		}
		ctx, cancel := context.WithCancel(t.Context())
		require.ErrorIs(t, b.Put(ctx, "cancelled", hooked(data, cancel)), context.Canceled)
		require.Empty(t, keys(t, b, ""))
		require.Empty(t, collect(t, b.Unfinished(t.Context())))
	})

	t.Run("AnUnfinishedUploadIsInvisibleAndCanBeAborted", func(t *testing.T) {
		a, ab := at(t, "a"), at(t, "ab")
		started, resume, done := make(chan struct{}), make(chan struct{}), make(chan error)
		pause := sync.OnceFunc(func() { close(started); <-resume })
		go func() { done <- ab.Put(t.Context(), "x/y", hooked(random(large), pause)) }()
		<-started

		require.Empty(t, keys(t, ab, ""))
		require.Empty(t, collect(t, a.Unfinished(t.Context())))
		uploads := collect(t, ab.Unfinished(t.Context()))
		require.Len(t, uploads, 1)
		require.Equal(t, "x/y", uploads[0].Key)
		require.NoError(t, ab.Abort(t.Context(), uploads[0]))
		require.NoError(t, ab.Abort(t.Context(), uploads[0]))
		require.Empty(t, collect(t, ab.Unfinished(t.Context())))

		close(resume)
		require.Error(t, <-done)
		require.Empty(t, keys(t, ab, ""))
	})

	t.Run("ACancelledCallIsNeverTakenForSuccess", func(t *testing.T) {
		b := at(t, "a")
		put(t, b, "k")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := b.Get(ctx, "k", 0, -1)
		for _, err := range []error{
			err, b.Put(ctx, "new", bucket.Bytes(nil)), b.Delete(ctx, "k"), failure(b.List(ctx, "")), failure(b.Unfinished(ctx)),
		} {
			require.ErrorIs(t, err, context.Canceled)
			require.NotErrorIs(t, err, bucket.ErrRefused)
		}
	})
}

func eachDriver(t *testing.T, test func(t *testing.T, driver string)) {
	for _, driver := range []string{"aws", "minio"} {
		t.Run(driver, func(t *testing.T) {
			buckettest.SetCredentials(t, "test", "test")
			test(t, driver)
		})
	}
}

func open(t *testing.T, o bucket.Options) bucket.Bucket {
	b, err := bucket.Open(t.Context(), o)
	require.NoError(t, err)
	t.Cleanup(func() { bucket.Close(b) })
	return b
}

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

// put stores each key as its own contents.
func put(t *testing.T, b bucket.Bucket, keys ...string) {
	for _, key := range keys {
		if err := b.Put(t.Context(), key, bucket.Bytes([]byte(key))); err != nil {
			t.Error(err)
		}
	}
}

func read(t *testing.T, b bucket.Bucket, key string) []byte {
	data, err := bucket.ReadAll(t.Context(), b, key, 0, -1)
	require.NoError(t, err)
	return data
}

func keys(t *testing.T, b bucket.Bucket, prefix string) (keys []string) {
	for _, object := range collect(t, b.List(t.Context(), prefix)) {
		keys = append(keys, object.Key)
	}
	return keys
}

func collect[T any](t *testing.T, seq iter.Seq2[T, error]) (all []T) {
	for item, err := range seq {
		require.NoError(t, err)
		all = append(all, item)
	}
	return all
}

func failure[T any](seq iter.Seq2[T, error]) (all error) {
	for _, err := range seq {
		all = errors.Join(all, err)
	}
	return all
}

type readerAtFunc func(p []byte, off int64) (int, error)

func (f readerAtFunc) ReadAt(p []byte, off int64) (int, error) { return f(p, off) }

// hooked returns a body that calls hook before each read.
func hooked(data []byte, hook func()) bucket.Body {
	return bucket.Body{Size: int64(len(data)), ReaderAt: readerAtFunc(func(p []byte, off int64) (int, error) {
		hook()
		return bytes.NewReader(data).ReadAt(p, off)
	})}
}
