package client

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTiersShowOnlyOffsetsThatCanBeRead(t *testing.T) {
	for name, c := range map[string]struct {
		start, firstLocal, lastInBucket, end int64
		bucket, local                        *Span
	}{
		"empty":            {0, 0, -1, 0, nil, nil},
		"nothing uploaded": {0, 0, -1, 9, nil, &Span{0, 8}},
		"overlapping":      {0, 3, 5, 9, &Span{0, 5}, &Span{3, 8}},
		"all released":     {0, 9, 8, 9, &Span{0, 8}, nil},
		"bucket expired":   {7, 6, 5, 9, nil, &Span{7, 8}},
	} {
		bucket, local := tiers(c.start, c.firstLocal, c.lastInBucket, c.end)
		require.Equal(t, c.bucket, bucket, name)
		require.Equal(t, c.local, local, name)
	}
}
