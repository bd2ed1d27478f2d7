package bucket

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// maxAWSBackoff brings the SDK's pause between attempts down to minio-go's.
const maxAWSBackoff = 400 * time.Millisecond

// awsSDK makes requests with aws-sdk-go-v2.
type awsSDK struct {
	client *s3.Client
	bucket *string
	sse    encryption
}

func newAWS(cfg aws.Config, endpoint *url.URL, bucket string, sse encryption, transport http.RoundTripper) *awsSDK {
	return &awsSDK{bucket: &bucket, sse: sse, client: s3.NewFromConfig(cfg, func(o *s3.Options) {
		if endpoint != nil {
			o.BaseEndpoint, o.UsePathStyle = new(endpoint.String()), true
		}
		o.HTTPClient = &http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
		o.Logger = logging.Nop{}
		// Uploads bring their own CRC32C, and ranged reads have none to check.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.RetryMaxAttempts = maxAttempts
		o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxBackoff = maxAWSBackoff
			o.RateLimiter = ratelimit.None // or its own error would hide the store's
		})
	})}
}

// unsignedPayload saves a SHA-256 of the body over plain HTTP. The signature
// still covers the CRC32C.
func unsignedPayload(o *s3.Options) {
	o.APIOptions = append(o.APIOptions, v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)
}

func fromAWS(err error) error {
	api, isReply := errors.AsType[smithy.APIError](err)
	if !isReply || errors.Is(err, ErrRefused) {
		return err
	}
	reply := &storeError{code: api.ErrorCode(), message: api.ErrorMessage()}
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		reply.status = response.HTTPStatusCode()
	}
	return reply
}

func (a *awsSDK) createBucket(ctx context.Context) error {
	in := &s3.CreateBucketInput{Bucket: a.bucket}
	if region := a.client.Options().Region; region != defaultRegion {
		in.CreateBucketConfiguration = &types.CreateBucketConfiguration{LocationConstraint: types.BucketLocationConstraint(region)}
	}
	_, err := a.client.CreateBucket(ctx, in)
	return fromAWS(err)
}

func (a *awsSDK) put(ctx context.Context, key string, p part) error {
	_, err := a.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: a.bucket, Key: &key, Body: p.reader(), ContentLength: &p.size, ChecksumCRC32C: &p.crc,
		ServerSideEncryption: types.ServerSideEncryption(a.sse.algorithm), SSEKMSKeyId: optional(a.sse.kmsKey),
	}, unsignedPayload)
	return fromAWS(err)
}

func (a *awsSDK) startUpload(ctx context.Context, key string) (string, error) {
	out, err := a.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: a.bucket, Key: &key, ChecksumAlgorithm: types.ChecksumAlgorithmCrc32c,
		ServerSideEncryption: types.ServerSideEncryption(a.sse.algorithm), SSEKMSKeyId: optional(a.sse.kmsKey),
	})
	if err != nil {
		return "", fromAWS(err)
	}
	return aws.ToString(out.UploadId), nil
}

func (a *awsSDK) putPart(ctx context.Context, key, id string, p part) (string, error) {
	out, err := a.client.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: a.bucket, Key: &key, UploadId: &id, PartNumber: new(int32(p.number)),
		Body: p.reader(), ContentLength: &p.size, ChecksumCRC32C: &p.crc,
	}, unsignedPayload)
	if err != nil {
		return "", fromAWS(err)
	}
	return aws.ToString(out.ETag), nil
}

func (a *awsSDK) finishUpload(ctx context.Context, key, id string, parts []part) error {
	var done types.CompletedMultipartUpload
	for _, p := range parts {
		done.Parts = append(done.Parts, types.CompletedPart{PartNumber: new(int32(p.number)), ETag: &p.etag, ChecksumCRC32C: &p.crc})
	}
	_, err := a.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: a.bucket, Key: &key, UploadId: &id, MultipartUpload: &done,
	})
	return fromAWS(err)
}

func (a *awsSDK) abortUpload(ctx context.Context, key, id string) error {
	_, err := a.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: a.bucket, Key: &key, UploadId: &id})
	return fromAWS(err)
}

func (a *awsSDK) get(ctx context.Context, key, byteRange string) (reply, error) {
	out, err := a.client.GetObject(ctx, &s3.GetObjectInput{Bucket: a.bucket, Key: &key, Range: optional(byteRange)})
	if err != nil {
		return reply{}, fromAWS(err)
	}
	r := reply{body: out.Body, length: -1, contentRange: aws.ToString(out.ContentRange)}
	if out.ContentLength != nil {
		r.length = *out.ContentLength
	}
	return r, nil
}

func (a *awsSDK) list(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		in := &s3.ListObjectsV2Input{Bucket: a.bucket, Prefix: &prefix}
		for more := true; more; {
			out, err := a.client.ListObjectsV2(ctx, in)
			if err != nil {
				yield(Object{}, fromAWS(err))
				return
			}
			more, in.ContinuationToken = aws.ToBool(out.IsTruncated), out.NextContinuationToken
			// The SDK's paginator would take this for the last page.
			if more && aws.ToString(in.ContinuationToken) == "" {
				yield(Object{}, errors.New("the store cut the listing short and gave no token to continue it"))
				return
			}
			for _, object := range out.Contents {
				if !yield(Object{Key: aws.ToString(object.Key), Size: aws.ToInt64(object.Size)}, nil) {
					return
				}
			}
		}
	}
}

func (a *awsSDK) listUploads(ctx context.Context, marker Upload) (page []Upload, next *Upload, err error) {
	out, err := a.client.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{
		Bucket: a.bucket, KeyMarker: optional(marker.Key), UploadIdMarker: optional(marker.ID),
	})
	if err != nil {
		return nil, nil, fromAWS(err)
	}
	for _, u := range out.Uploads {
		page = append(page, Upload{Key: aws.ToString(u.Key), ID: aws.ToString(u.UploadId)})
	}
	if aws.ToBool(out.IsTruncated) {
		next = &Upload{Key: aws.ToString(out.NextKeyMarker), ID: aws.ToString(out.NextUploadIdMarker)}
	}
	return page, next, nil
}

func (a *awsSDK) delete(ctx context.Context, keys []string, failed func(string, error)) error {
	request := &types.Delete{Quiet: new(true)}
	for _, key := range keys {
		request.Objects = append(request.Objects, types.ObjectIdentifier{Key: &key})
	}
	out, err := a.client.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: a.bucket, Delete: request})
	if err != nil {
		return fromAWS(err)
	}
	for _, e := range out.Errors {
		failed(aws.ToString(e.Key), &storeError{code: aws.ToString(e.Code), message: aws.ToString(e.Message)})
	}
	return nil
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
