package bucket

import (
	"context"
	"crypto/x509"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
)

const (
	// credentialsTimeout bounds one request to a service that issues credentials.
	credentialsTimeout = 15 * time.Second
	// credentialsMargin is how long before their expiry credentials are renewed.
	credentialsMargin = 2 * time.Minute
)

// loadAWSConfig reads the AWS variables and files. Both S3 drivers use the
// result, so changing the driver never changes who Firn is.
func loadAWSConfig(ctx context.Context, region string) (aws.Config, error) {
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(region),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(credentialsTimeout)),
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = credentialsMargin }),
		// The mode "auto" would ask the instance metadata service right here.
		config.WithDefaultsMode(aws.DefaultsModeStandard),
	)
	if err != nil {
		return cfg, fmt.Errorf("read the AWS variables and files: %w", err)
	}
	cfg.Credentials = &credentialChain{chain: cfg.Credentials}
	return cfg, nil
}

// trustedRoots returns the certificates of AWS_CA_BUNDLE, or nil for the system's.
func trustedRoots(cfg aws.Config) *x509.CertPool {
	if client, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok {
		if tls := client.GetTransport().TLSClientConfig; tls != nil {
			return tls.RootCAs
		}
	}
	return nil
}

// credentialChain tells having no credentials, which the operator must mend,
// from failing to renew them, which may pass.
type credentialChain struct {
	chain  aws.CredentialsProvider
	worked atomic.Bool
}

func (c *credentialChain) Retrieve(ctx context.Context) (aws.Credentials, error) {
	creds, err := c.chain.Retrieve(ctx)
	if err == nil {
		c.worked.Store(true)
	} else if !c.worked.Load() && ctx.Err() == nil {
		err = fmt.Errorf("%w: no credentials (set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or attach a role): %w", ErrRefused, err)
	}
	return creds, err
}
