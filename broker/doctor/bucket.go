package doctor

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"firn/broker"
	"firn/tiering/bucket"
	"firn/tiering/keys"
)

const (
	// folder holds the trial objects. Brokers pass over it.
	folder = "doctor/"
	// largeBytes takes several parts, and is read back in the cache's chunks.
	largeBytes, chunkBytes = 64 << 20, 8 << 20
	requests               = 5
	bucketTimeout          = 2 * time.Minute
)

// bucketExam tries each thing that a broker asks of its bucket.
type bucketExam struct {
	exam
	store bucket.Bucket
}

func (e exam) bucket(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, bucketTimeout)
	defer cancel()
	b := bucketExam{exam: e}
	if e.cfg.Bucket.URL == e.cfg.DefaultBucket() {
		e.report(Check{"bucket", Warning, "it is a folder on the data disk, which adds neither capacity nor protection; in production set bucket.url"})
		return
	}
	if !e.check("bucket", func() (_ string, err error) {
		b.store, err = broker.OpenBucket(ctx, e.cfg.Bucket)
		return e.cfg.Bucket.URL, err
	}) {
		return
	}
	defer bucket.Close(b.store)
	var claim string
	var failure error
	b.try("list", "s3:ListBucket", func() (string, error) {
		for object, err := range b.store.List(ctx, keys.Claims) {
			if claim, failure = object.Key, err; err != nil {
				return "", err
			}
		}
		if cluster, ok := keys.ParseClaim(claim); ok {
			return fmt.Sprintf("it holds cluster %s, generation %d", cluster.ID, cluster.Generation), nil
		} else if e.cfg.Bucket.ReadOnly {
			return "", errors.New("it holds no cluster to replay")
		}
		return "it holds no cluster yet", nil
	})
	switch {
	case failure != nil && !errors.Is(failure, bucket.ErrRefused): // all the rest would wait and fail alike
	case !e.cfg.Bucket.ReadOnly:
		b.write(ctx)
	case claim != "":
		b.read(ctx, claim)
	}
}

// try is check for a call that a policy must allow.
func (b bucketExam) try(name, action string, call func() (string, error)) bool {
	return b.check("bucket "+name, func() (string, error) {
		detail, err := call()
		if errors.Is(err, bucket.ErrRefused) {
			first, _, _ := strings.Cut(err.Error(), "\n")
			err = fmt.Errorf("needs %s: %s", action, first)
		}
		return detail, err
	})
}

func (b bucketExam) read(ctx context.Context, key string) bool {
	return b.try("get", "s3:GetObject", func() (string, error) {
		took, err := timed(ctx, requests, func() error {
			_, err := bucket.ReadAll(ctx, b.store, key, 0, -1)
			return err
		})
		if err != nil {
			return "", err
		}
		switch _, err := bucket.ReadAll(ctx, b.store, folder+"absent", 0, -1); {
		case err == nil:
			return "", errors.New("the store answers for a key that was never written")
		case errors.Is(err, bucket.ErrRefused): // without the right to list, S3 calls a missing key forbidden
			return "", fmt.Errorf("a missing key is not reported as missing, which needs s3:ListBucket: %w", err)
		case !errors.Is(err, bucket.ErrNotFound):
			return "", err
		}
		return spread(took), nil
	})
}

func (b bucketExam) write(ctx context.Context) {
	prefix := folder + strings.ToLower(rand.Text())
	small, large, data := prefix+"/small", prefix+"/large", make([]byte, largeBytes)
	_, _ = rand.Read(data) // it cannot fail
	wrote := b.try("put", "s3:PutObject", func() (string, error) {
		took, err := timed(ctx, requests, func() error { return b.store.Put(ctx, small, bucket.Bytes(data[:1024])) })
		if err != nil {
			return "", err
		}
		return spread(took), nil
	})
	if wrote {
		readable := b.read(ctx, small)
		if b.try("upload", "s3:PutObject", func() (string, error) {
			return speed(func() error { return b.store.Put(ctx, large, bucket.Bytes(data)) })
		}) && readable {
			b.try("download", "s3:GetObject", func() (string, error) { return speed(func() error { return b.compare(ctx, large, data) }) })
		}
	}
	b.try("list uploads", "s3:ListBucketMultipartUploads", func() (string, error) {
		var count int
		for _, err := range b.store.Unfinished(ctx) {
			if count++; err != nil {
				return "", err
			}
		}
		return fmt.Sprint(count, " unfinished"), nil
	})
	b.try("abort upload", "s3:AbortMultipartUpload", func() (string, error) {
		// There is no such upload, and stores say that in many ways. Only a refusal counts.
		if err := b.store.Abort(ctx, bucket.Upload{Key: large, ID: "absent"}); errors.Is(err, bucket.ErrRefused) {
			return "", err
		}
		return "not refused", nil
	})
	// Also after an interruption, so that nothing is left.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), bucketTimeout)
	defer cancel()
	b.try("delete", "s3:DeleteObject", func() (string, error) {
		err := b.store.Delete(ctx, small, large)
		if err != nil && wrote {
			err = fmt.Errorf("%s/ is left behind: %w", prefix, err)
		}
		return "allowed", err
	})
}

// compare reads an object back in ranges, side by side, as a replay does.
func (b bucketExam) compare(ctx context.Context, key string, want []byte) error {
	var reads errgroup.Group
	for off := int64(0); off < largeBytes; off += chunkBytes {
		reads.Go(func() error {
			got, err := bucket.ReadAll(ctx, b.store, key, off, chunkBytes)
			if err == nil && !bytes.Equal(got, want[off:off+chunkBytes]) {
				return errors.New("the store returned other bytes than it was given")
			}
			return err
		})
	}
	return reads.Wait()
}

func speed(move func() error) (string, error) {
	began := time.Now()
	err := move()
	return fmt.Sprintf("%s/s over %s", humanize.IBytes(uint64(largeBytes/time.Since(began).Seconds())), humanize.IBytes(largeBytes)), err
}
