package point

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"firn/internal/envelope"
	"firn/meta"
	"firn/tiering/bucket"
	"firn/tiering/keys"
)

const (
	claimFormat  = "firn-bucket"
	claimVersion = 1
)

// ErrNoCluster means that nobody has claimed a bucket.
var ErrNoCluster = errors.New("holds no cluster")

// Claim marks a prefix as one generation's of a cluster. Its version is that of the whole key layout.
type Claim struct {
	Format     string `json:"format"`
	Version    int    `json:"version"`
	Cluster    string `json:"cluster_id"`
	Generation int64  `json:"generation"`

	// Founder is the node on which a restore or a recovery began the generation,
	// and Attempt tells that run from any other.
	Founder *int32 `json:"founder,omitempty"`
	Attempt string `json:"attempt,omitempty"`
	// Survivors are the nodes whose logs a recovery kept.
	Survivors []int32 `json:"survivors,omitempty"`
}

// Of returns the generation that is claimed.
func (c Claim) Of() meta.Cluster { return meta.Cluster{ID: c.Cluster, Generation: c.Generation} }

// Write stores the claim.
func (c Claim) Write(ctx context.Context, b bucket.Bucket) error {
	c.Format, c.Version = claimFormat, claimVersion
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return b.Put(ctx, keys.Claim(c.Of()), bucket.Bytes(data))
}

// ReadClaim returns a generation's claim.
func ReadClaim(ctx context.Context, b bucket.Bucket, of meta.Cluster) (c Claim, _ error) {
	key := keys.Claim(of)
	data, err := Fetch(ctx, b, key, 0, -1)
	if err != nil {
		return c, err
	}
	switch err = json.Unmarshal(data, &c); {
	case c.Format == claimFormat && c.Version > claimVersion:
		err = fmt.Errorf("format version %d: %w", c.Version, envelope.ErrTooNew)
	case err == nil && (c.Format != claimFormat || keys.Claim(c.Of()) != key):
		err = errors.New("it is not this generation's claim")
	}
	if err != nil {
		return c, Unreadable(key, err)
	}
	return c, nil
}

// NewestClaim returns the claim of the latest generation.
func NewestClaim(ctx context.Context, b bucket.Bucket) (Claim, error) {
	var newest meta.Cluster
	for object, err := range b.List(ctx, keys.Claims) {
		switch c, ok := keys.ParseClaim(object.Key); {
		case err != nil:
			return Claim{}, err
		case ok && newest.ID != "" && c.ID != newest.ID:
			return Claim{}, fmt.Errorf("the bucket has claims of two clusters, %s and %s; remove the one that is not wanted", keys.Claim(newest), object.Key)
		case ok:
			newest = c
		}
	}
	if newest.ID == "" {
		return Claim{}, ErrNoCluster
	}
	return ReadClaim(ctx, b, newest)
}

// InUse reports whether some cluster has claimed a bucket.
func InUse(ctx context.Context, b bucket.Bucket) (bool, error) {
	for _, err := range b.List(ctx, keys.Claims) {
		return err == nil, err
	}
	return false, nil
}
