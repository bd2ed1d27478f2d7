package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"firn/internal/certs"
	"firn/internal/vfs"
)

// Options says where a bucket is.
type Options struct {
	// URL is s3://name/prefix or file:///path.
	URL string
	// Endpoint is the address of a store other than AWS, as in http://host:9000.
	Endpoint string
	// Region defaults to that of the AWS variables and files, and with an
	// endpoint then to us-east-1.
	Region string
	// Driver is "aws" or "minio". The default is minio with an endpoint, else aws.
	Driver string
	// CAFile holds the only authorities to trust. The default is those of
	// AWS_CA_BUNDLE, or else the system's.
	CAFile string
	// SSE is the encryption that uploads ask for: "none", which is the default,
	// "s3" or "kms". Without a KMSKey the store chooses one.
	SSE, KMSKey string
	// UploadRate and DownloadRate bound the bytes a second of all Puts and of all
	// Gets. Zero and math.MaxInt64 mean no limit.
	UploadRate, DownloadRate int64
	// FS is the disk of a folder. The default is the real one.
	FS vfs.FS
	// StallTimeout is how long a request may make no progress. The default is 20 s.
	StallTimeout time.Duration
}

const defaultRegion = "us-east-1"

// Open returns the bucket that o names. It makes no network call, so that a
// broker can start while the store is down.
func Open(ctx context.Context, o Options) (Bucket, error) {
	u, err := url.Parse(o.URL)
	if err != nil || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		// The URL is not repeated, because it may hold a password.
		return nil, errors.New("bucket.url must be s3://name/prefix or file:///path, with no credentials or query")
	}
	switch {
	case u.Scheme == "file" && u.Host == "" && filepath.IsAbs(u.Path):
		return openFolder(&folder{
			fs: cmp.Or[vfs.FS](o.FS, vfs.OS{}), root: filepath.Clean(u.Path),
			uploads: newPace(o.UploadRate), downloads: newPace(o.DownloadRate),
		})
	case u.Scheme == "s3" && u.Host != "" && u.Port() == "":
		b, err := openS3(ctx, o, u.Host, strings.Trim(u.Path, "/"))
		if err != nil {
			return nil, fmt.Errorf("open %s: %w", o.URL, err)
		}
		return b, nil
	}
	return nil, fmt.Errorf("bucket.url is %q: it must be s3://name/prefix or file:///path", o.URL)
}

// Create creates the bucket that o names, unless the caller already has it.
func Create(ctx context.Context, o Options) error {
	b, err := Open(ctx, o)
	if err != nil {
		return err
	}
	defer Close(b)
	if s3, ok := b.(*s3Bucket); ok {
		return s3.create(ctx)
	}
	return nil // opening a folder makes it
}

func openS3(ctx context.Context, o Options, name, prefix string) (*s3Bucket, error) {
	if prefix != "" {
		if err := checkKey(prefix); err != nil {
			return nil, err
		}
		prefix += "/"
	}
	cfg, err := loadAWSConfig(ctx, o.Region)
	if err != nil {
		return nil, err
	}
	endpoint, err := parseEndpoint(cmp.Or(o.Endpoint, aws.ToString(cfg.BaseEndpoint)))
	if err != nil {
		return nil, err
	}
	driver := cmp.Or(o.Driver, "aws")
	if endpoint != nil {
		driver, cfg.Region = cmp.Or(o.Driver, "minio"), cmp.Or(cfg.Region, defaultRegion)
	}
	if cfg.Region == "" {
		return nil, errors.New("no region is known: set bucket.region or AWS_REGION, or bucket.endpoint for a store other than AWS")
	}
	roots := trustedRoots(cfg)
	if o.CAFile != "" {
		if roots, err = certs.Authorities(o.CAFile); err != nil {
			return nil, fmt.Errorf("bucket.ca.file: %w", err)
		}
	}
	sse, err := parseEncryption(o.SSE, o.KMSKey)
	if err != nil {
		return nil, err
	}
	b := &s3Bucket{
		name:      name,
		prefix:    prefix,
		transport: newTransport(roots, cmp.Or(o.StallTimeout, defaultStallTimeout), newPace(o.UploadRate)),
		downloads: newPace(o.DownloadRate),
	}
	switch driver {
	case "aws":
		b.sdk = newAWS(cfg, endpoint, name, sse, b.transport)
	case "minio":
		b.sdk, err = newMinIO(cfg, endpoint, name, sse, b.transport)
	default:
		err = fmt.Errorf("bucket.driver is %q: it must be aws or minio", driver)
	}
	return b, err
}

// encryption is what an upload asks of the store, in the words of S3's headers.
// Its zero value leaves the choice to the bucket.
type encryption struct{ algorithm, kmsKey string }

const sseS3, sseKMS = "AES256", "aws:kms"

func parseEncryption(sse, kmsKey string) (encryption, error) {
	switch sse {
	case "", "none":
		return encryption{}, nil
	case "s3":
		return encryption{algorithm: sseS3}, nil
	case "kms":
		return encryption{sseKMS, kmsKey}, nil
	}
	return encryption{}, fmt.Errorf("bucket.sse is %q: it must be none, s3 or kms", sse)
}

// parseEndpoint returns nil for AWS itself.
func parseEndpoint(endpoint string) (*url.URL, error) {
	if endpoint == "" {
		return nil, nil
	}
	u, err := url.Parse(strings.TrimSuffix(endpoint, "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.Path != "" || u.User != nil {
		return nil, errors.New("bucket.endpoint must be http://host:port or https://host:port, with no credentials or path")
	}
	return u, nil
}
