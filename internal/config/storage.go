package config

import (
	"errors"
	"net/url"
	"path/filepath"
	"strings"
	"time"
)

// Bucket says where history is kept and how long calls to it may take.
type Bucket struct {
	// URL is s3://name/prefix or file:///path.
	URL              string
	Endpoint, Region string
	// Driver is "aws", "minio" or empty. The default depends on the endpoint,
	// which the AWS environment may also supply, so it is chosen on opening.
	Driver string
	// CAFile is empty for the system's authorities. SSE is "none", "s3" or "kms".
	CAFile, SSE, KMSKey string
	// UploadRate and DownloadRate are bytes a second, and math.MaxInt64 for no limit.
	UploadRate, DownloadRate int64
	UploadTimeout            time.Duration
	// DeleteDelay is how long an object that nothing refers to is kept. It exceeds UploadTimeout.
	DeleteDelay time.Duration
	// MaxLag is 0 if there are to be no restore points.
	MaxLag time.Duration
	// AuditInterval is 0 if objects are checked only after a read has failed.
	AuditInterval time.Duration
	ReadOnly      bool
	Prices        Prices
}

// Prices are those of a GiB for a month, and of 1,000 requests of each class.
type Prices struct{ Storage, Writes, Reads float64 }

// PointInterval is the time between restore points. Deletion waits for them, so a short delay shortens it.
func (b Bucket) PointInterval() time.Duration { return min(b.MaxLag/3, b.DeleteDelay/2) }

// Lease is how long a deletion may take after a look at the claim.
func (b Bucket) Lease() time.Duration { return min(b.UploadTimeout, 30*time.Second) }

const (
	uploadRateSetting   = "remote.log.manager.copy.max.bytes.per.second"
	downloadRateSetting = "remote.log.manager.fetch.max.bytes.per.second"
	// uploadsAtOnce share the upload rate: four segments, a compacted one and the metadata.
	uploadsAtOnce = 6
	// minDownloadRate gives each of the cache's 32 downloads the 128 KiB a second that its deadline assumes.
	minDownloadRate = 4 << 20
)

// FlushCommand is the name that IncrementalAlterConfigs sets for the cluster in order to flush it. Nothing is stored.
const FlushCommand = "bucket.flush"

var errCredentials = errors.New("must not hold credentials; put them in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")

func folder() kind {
	k := freeText()
	k.accepts = "one path"
	k.parse = func(text string) (string, error) {
		paths := items(text)
		switch {
		case len(paths) == 0:
			return "", errors.New("must name a folder")
		case len(paths) > 1:
			return "", errors.New("several data folders are not supported; name one, and join the disks with RAID or LVM")
		case strings.HasPrefix(text, "~"):
			return "", errors.New("~ is not expanded; write the full path")
		}
		return filepath.Abs(paths[0])
	}
	return k
}

func bucketURL() kind {
	k := freeText()
	k.accepts = "`s3://name/prefix`, `file:///path`"
	k.parse = func(text string) (string, error) {
		u, err := url.Parse(text)
		switch {
		case text == "":
			return "", nil
		case err != nil:
		case u.User != nil:
			return "", errCredentials
		case u.RawQuery != "" || u.Fragment != "":
			return "", errors.New("takes no ?options or #fragment; use bucket.endpoint and bucket.region, or write %3F and %23 in a path")
		case u.Scheme == "s3" && u.Port() != "":
			return "", errors.New("must start with the bucket's name; the server's address goes in bucket.endpoint")
		case u.Scheme == "s3" && u.Host != "", u.Scheme == "file" && u.Host == "" && u.Path != "":
			return u.String(), nil
		}
		return "", errors.New("must have the form s3://name/prefix or file:///absolute/path")
	}
	return k
}

func endpointURL() kind {
	k := freeText()
	k.accepts, k.free = "`http(s)://host:port`", false
	k.parse = func(text string) (string, error) {
		u, err := url.Parse(text)
		switch {
		case text == "":
			return "", nil
		case err == nil && u.User != nil:
			return "", errCredentials
		case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Host == "", u.RawQuery != "", strings.Trim(u.Path, "/") != "":
			return "", errors.New("must have the form https://host:port or http://host:port")
		}
		return strings.TrimSuffix(u.String(), "/"), nil
	}
	return k
}

func (l *loader) logDir() string {
	dir, err := filepath.Abs(l.text("log.dirs"))
	if err != nil {
		l.refuse("log.dirs", "%v; give an absolute path", err)
	}
	return dir
}

func defaultBucket(logDir string) string {
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(filepath.Join(logDir, "bucket"))}).String()
}

// DefaultBucket is the URL of the folder that stands in when bucket.url is not set.
func (b *Broker) DefaultBucket() string { return defaultBucket(b.LogDir) }

// Reserve is the free space that producers may not use, on a disk of some size.
func (b *Broker) Reserve(disk int64) int64 {
	if b.ReserveBytes < 0 {
		return min(max(disk/10, 16<<20), 1<<30)
	}
	return b.ReserveBytes
}

func (l *loader) bucket(logDir string) Bucket {
	b := Bucket{
		URL:           l.text("bucket.url"),
		Endpoint:      l.text("bucket.endpoint"),
		Region:        l.text("bucket.region"),
		Driver:        l.text("bucket.driver"),
		CAFile:        l.text("bucket.ca.file"),
		SSE:           l.text("bucket.sse"),
		KMSKey:        l.text("bucket.sse.kms.key.id"),
		UploadRate:    l.number(uploadRateSetting),
		DownloadRate:  l.number(downloadRateSetting),
		UploadTimeout: l.duration("bucket.upload.timeout.ms"),
		DeleteDelay:   l.duration("bucket.delete.delay.ms"),
		MaxLag:        time.Duration(max(l.number("bucket.max.lag.ms"), 0)) * time.Millisecond,
		AuditInterval: time.Duration(max(l.number("bucket.audit.interval.ms"), 0)) * time.Millisecond,
		ReadOnly:      l.text("bucket.read.only") == "true",
		Prices:        Prices{l.decimal("bucket.price.storage"), l.decimal("bucket.price.writes"), l.decimal("bucket.price.reads")},
	}
	if b.URL == "" {
		b.URL = defaultBucket(logDir)
	}
	if strings.HasPrefix(b.URL, "file:") {
		// Whoever sets these believes that history leaves the machine.
		for _, name := range []string{"bucket.endpoint", "bucket.region", "bucket.driver", "bucket.ca.file", "bucket.sse"} {
			if l.text(name) != brokerSettings[name].def && l.valid("bucket.url") {
				l.refuse(name, "has no effect while the bucket is a local folder; set bucket.url=s3://name/prefix, or remove it")
			}
		}
	}
	if b.CAFile != "" && strings.HasPrefix(b.Endpoint, "http:") {
		l.refuse("bucket.ca.file", "has no effect while bucket.endpoint is not encrypted; use https://, or remove it")
	}
	if b.KMSKey != "" && b.SSE != "kms" && l.valid("bucket.sse") {
		l.refuse("bucket.sse.kms.key.id", "has no effect without bucket.sse=kms")
	}
	if b.DeleteDelay <= b.UploadTimeout && l.valid("bucket.delete.delay.ms", "bucket.upload.timeout.ms") {
		l.refuse("bucket.delete.delay.ms", "%d must exceed bucket.upload.timeout.ms (%d), or an upload in progress could be deleted as an orphan",
			b.DeleteDelay.Milliseconds(), b.UploadTimeout.Milliseconds())
	}
	l.checkUploadRate(b)
	return b
}

// checkReplay makes a replay node stand alone.
func (l *loader) checkReplay(b *Broker) {
	b.AutoCreateTopics, b.Access.BootstrapUser = false, ""
	switch {
	case !l.valid("bucket.url", "bucket.max.lag.ms", "node.id"):
	case l.text("bucket.url") == "":
		l.refuse("bucket.read.only", "needs the bucket.url of the cluster to replay")
	case !b.Cluster.Lone:
		l.refuse("bucket.read.only", "a replay node joins no cluster; remove controller.quorum.voters and controller.quorum.bootstrap.servers")
	case b.Bucket.MaxLag == 0:
		l.refuse("bucket.max.lag.ms", "a replay node takes from it how often to look for new records, so it cannot be -1")
	}
}

// checkUploadRate refuses a rate at which uploads would run out of time again and again.
func (l *loader) checkUploadRate(b Bucket) {
	segment, timeout := l.number("log.segment.bytes"), l.number("bucket.upload.timeout.ms")
	least := (uploadsAtOnce*segment*1000 + timeout - 1) / timeout
	if b.UploadRate < least && l.valid(uploadRateSetting, "log.segment.bytes", "bucket.upload.timeout.ms") {
		l.refuse(uploadRateSetting, "%d uploads of log.segment.bytes (%d) can run at once, and would not finish within bucket.upload.timeout.ms (%d); set at least %d, or lower the size or raise the timeout",
			uploadsAtOnce, segment, timeout, least)
	}
}
