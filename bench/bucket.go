package main

import (
	"context"
	"os"

	"firn/localstack/launch"
	"firn/tiering/bucket"
)

const bucketURL = "s3://" + launch.Bucket + "/bench"

// startMinIO runs MinIO in a new folder, which stop removes.
func (b *bench) startMinIO(ctx context.Context) (minio *launch.MinIO, stop func(), err error) {
	dir, err := os.MkdirTemp(b.workDir, "minio-")
	if err != nil {
		return nil, nil, err
	}
	if minio, err = launch.StartMinIO(ctx, dir); err != nil {
		return nil, nil, err
	}
	return minio, func() {
		minio.Kill()
		os.RemoveAll(dir)
	}, nil
}

// site is one Firn on MinIO, behind a proxy that counts its requests.
type site struct {
	firn   *broker
	proxy  *launch.Proxy
	bucket bucket.Bucket
	minio  *launch.MinIO
}

func (b *bench) onMinIO(ctx context.Context, scenario string, settings []string, measure func(*site) error) (err error) {
	minio, stopMinIO, err := b.startMinIO(ctx)
	if err != nil {
		return err
	}
	defer stopMinIO()
	s := &site{minio: minio}
	if s.proxy, err = launch.StartProxy(minio.Endpoint, launch.Link{}); err != nil {
		return err
	}
	defer s.proxy.Close()
	if s.bucket, err = openBucket(ctx, s.proxy.Endpoint); err != nil {
		return err
	}
	defer bucket.Close(s.bucket)
	if s.firn, err = b.startBroker(ctx, firn, append([]string{"bucket.url=" + bucketURL, "bucket.endpoint=" + s.proxy.Endpoint}, settings...)...); err != nil {
		return err
	}
	defer b.retire(s.firn, scenario, &err)
	return measure(s)
}

func openBucket(ctx context.Context, endpoint string) (bucket.Bucket, error) {
	for name, value := range launch.BucketEnv() {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	// A token from the user's own account would spoil MinIO's credentials.
	if err := os.Unsetenv("AWS_SESSION_TOKEN"); err != nil {
		return nil, err
	}
	return bucket.Open(ctx, bucket.Options{URL: bucketURL, Endpoint: endpoint})
}
