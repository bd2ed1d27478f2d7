package bucket

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"net/url"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/encrypt"
)

const crcHeader = "X-Amz-Checksum-Crc32c"

// minioSDK makes requests with minio-go. It uses Core, whose reads are not lazy
// and whose uploads do not buffer.
type minioSDK struct {
	core           *minio.Core
	bucket, region string
	sse            encrypt.ServerSide // nil for none
}

func newMinIO(cfg aws.Config, endpoint *url.URL, bucket string, sse encryption, transport http.RoundTripper) (*minioSDK, error) {
	lookup := minio.BucketLookupPath
	if endpoint == nil {
		// minio-go puts the region into the name.
		endpoint, lookup = &url.URL{Scheme: "https", Host: "s3.amazonaws.com"}, minio.BucketLookupAuto
	}
	core, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds:        credentials.New(minioCredentials{cfg.Credentials}),
		Secure:       endpoint.Scheme == "https",
		Transport:    transport,
		Region:       cfg.Region,
		BucketLookup: lookup,
		MaxRetries:   maxAttempts,
	})
	if err != nil {
		return nil, err
	}
	// Gateway endpoints of a VPC serve the plain names, which the AWS SDK uses too.
	core.SetS3EnableDualstack(false)
	m := &minioSDK{core: core, bucket: bucket, region: cfg.Region}
	switch sse.algorithm {
	case sseS3:
		m.sse = encrypt.NewSSE()
	case sseKMS:
		m.sse, err = encrypt.NewSSEKMS(sse.kmsKey, nil)
	}
	return m, err
}

// minioCredentials lends minio-go the AWS SDK's chain, which does the caching.
type minioCredentials struct{ chain aws.CredentialsProvider }

func (c minioCredentials) IsExpired() bool { return true }

func (c minioCredentials) Retrieve() (credentials.Value, error) {
	return c.RetrieveWithCredContext(nil)
}

// RetrieveWithCredContext serves many requests at once, so it takes no one's deadline.
func (c minioCredentials) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	creds, err := c.chain.Retrieve(context.Background())
	return credentials.Value{
		AccessKeyID:     creds.AccessKeyID,
		SecretAccessKey: creds.SecretAccessKey,
		SessionToken:    creds.SessionToken,
		SignerType:      credentials.SignatureV4,
	}, err
}

func fromMinIO(err error) error {
	reply, ok := errors.AsType[minio.ErrorResponse](err)
	if !ok {
		return err
	}
	// minio-go makes up NoSuchKey for any 404, even a proxy's.
	if reply.Code == minio.NoSuchKey && reply.StatusCode == http.StatusNotFound && reply.XMLName.Local == "" {
		reply.Code, reply.Message = "NotFound", "Not Found"
	}
	return &storeError{status: reply.StatusCode, code: reply.Code, message: reply.Message}
}

func (m *minioSDK) createBucket(ctx context.Context) error {
	return fromMinIO(m.core.MakeBucket(ctx, m.bucket, minio.MakeBucketOptions{Region: m.region}))
}

func (m *minioSDK) put(ctx context.Context, key string, p part) error {
	_, err := m.core.PutObject(ctx, m.bucket, key, p.reader(), p.size, "", "", minio.PutObjectOptions{
		UserMetadata: map[string]string{crcHeader: p.crc}, DisableContentSha256: true, ServerSideEncryption: m.sse,
	})
	return fromMinIO(err)
}

func (m *minioSDK) startUpload(ctx context.Context, key string) (string, error) {
	id, err := m.core.NewMultipartUpload(ctx, m.bucket, key, minio.PutObjectOptions{
		UserMetadata: map[string]string{"X-Amz-Checksum-Algorithm": "CRC32C"}, ServerSideEncryption: m.sse,
	})
	return id, fromMinIO(err)
}

func (m *minioSDK) putPart(ctx context.Context, key, id string, p part) (string, error) {
	out, err := m.core.PutObjectPart(ctx, m.bucket, key, id, p.number, p.reader(), p.size, minio.PutObjectPartOptions{
		CustomHeader: http.Header{crcHeader: {p.crc}}, DisableContentSha256: true,
	})
	return out.ETag, fromMinIO(err)
}

func (m *minioSDK) finishUpload(ctx context.Context, key, id string, parts []part) error {
	var done []minio.CompletePart
	for _, p := range parts {
		done = append(done, minio.CompletePart{PartNumber: p.number, ETag: p.etag, ChecksumCRC32C: p.crc})
	}
	_, err := m.core.CompleteMultipartUpload(ctx, m.bucket, key, id, done, minio.PutObjectOptions{})
	return fromMinIO(err)
}

func (m *minioSDK) abortUpload(ctx context.Context, key, id string) error {
	return fromMinIO(m.core.AbortMultipartUpload(ctx, m.bucket, key, id))
}

func (m *minioSDK) get(ctx context.Context, key, byteRange string) (reply, error) {
	var opts minio.GetObjectOptions
	if byteRange != "" {
		opts.Set("Range", byteRange)
	}
	body, info, header, err := m.core.GetObject(ctx, m.bucket, key, opts)
	return reply{body: body, length: info.Size, contentRange: header.Get("Content-Range")}, fromMinIO(err)
}

func (m *minioSDK) list(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		opts := minio.ListObjectsOptions{Prefix: prefix, Recursive: true, FetchOwner: new(false)}
		for info := range m.core.ListObjectsIter(ctx, m.bucket, opts) {
			if !yield(Object{Key: info.Key, Size: info.Size}, fromMinIO(info.Err)) {
				return
			}
		}
	}
}

func (m *minioSDK) listUploads(ctx context.Context, marker Upload) (page []Upload, next *Upload, err error) {
	out, err := m.core.ListMultipartUploads(ctx, m.bucket, "", marker.Key, marker.ID, "", 0)
	if err != nil {
		return nil, nil, fromMinIO(err)
	}
	for _, u := range out.Uploads {
		page = append(page, Upload{Key: u.Key, ID: u.UploadID})
	}
	if out.IsTruncated {
		next = &Upload{Key: out.NextKeyMarker, ID: out.NextUploadIDMarker}
	}
	return page, next, nil
}

func (m *minioSDK) delete(ctx context.Context, keys []string, failed func(string, error)) error {
	objects := func(yield func(minio.ObjectInfo) bool) {
		for _, key := range keys {
			if !yield(minio.ObjectInfo{Key: key}) {
				return
			}
		}
	}
	results, err := m.core.RemoveObjectsWithIter(ctx, m.bucket, objects, minio.RemoveObjectsOptions{})
	if err != nil {
		return fromMinIO(err)
	}
	for result := range results {
		// minio-go repeats the failure of the whole request for each key.
		if reply, ok := errors.AsType[minio.ErrorResponse](result.Err); ok && reply.StatusCode == 0 {
			failed(result.ObjectName, fromMinIO(reply))
		} else if result.Err != nil {
			return fromMinIO(result.Err)
		}
	}
	return ctx.Err() // it also ends in silence when cancelled
}
