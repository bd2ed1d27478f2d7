package bucket

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// maxReportedKeys bounds the failures that one error spells out.
const maxReportedKeys = 8

// keyFailures collects what went wrong with the keys of one Delete.
type keyFailures struct {
	count int
	first []error
}

func (f *keyFailures) add(key string, err error) {
	if f.count++; f.count <= maxReportedKeys {
		f.first = append(f.first, fmt.Errorf("%s: %w", key, err))
	}
}

func (f *keyFailures) err() error {
	if f.count == 0 {
		return nil
	}
	return fmt.Errorf("%d of the objects may remain: %w", f.count, errors.Join(f.first...))
}

// storeError is an S3 error reply, whichever SDK received it. Status is zero
// for the failure of one key among many.
type storeError struct {
	status        int
	code, message string
}

func (e *storeError) Error() string {
	text := fmt.Sprintf("the store answered %s: %s", e.code, e.message)
	if advice := e.advice(); advice != "" {
		text += " (" + advice + ")"
	}
	return text
}

func (e *storeError) Is(target error) bool {
	switch target {
	case ErrNotFound:
		return e.code == "NoSuchKey"
	case ErrRefused:
		return e.advice() != ""
	case io.ErrUnexpectedEOF:
		return e.status == http.StatusRequestedRangeNotSatisfiable
	}
	return false
}

// advice says what the operator must do, or nothing if waiting may be enough.
func (e *storeError) advice() string {
	switch e.code {
	case "NoSuchBucket", "InvalidBucketName":
		return "create the bucket, or correct bucket.url"
	case "PermanentRedirect", "AuthorizationHeaderMalformed", "InvalidRegion", "IllegalLocationConstraintException":
		return "set bucket.region to the bucket's region"
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "InvalidTokenId", "ExpiredToken":
		return "check the AWS credentials"
	case "RequestTimeTooSkewed":
		return "correct this machine's clock"
	}
	switch {
	case e.code == "KMS.NotFoundException", e.code == "KMS.DisabledException", e.code == "kms:KeyNotFound":
		return "check bucket.sse.kms.key.id"
	case e.code == "NotImplemented" && strings.Contains(e.message, "encryption"):
		return "set up encryption in the store, or remove bucket.sse"
	case e.code == "AccessDenied", e.status == http.StatusForbidden, e.status == http.StatusUnauthorized:
		return "the credentials must be allowed to list the bucket and its uploads, and to get, put, delete and abort under the prefix"
	case e.status == http.StatusMovedPermanently:
		return "check bucket.region and bucket.endpoint"
	}
	return ""
}

func hasCode(err error, code string) bool {
	reply, ok := errors.AsType[*storeError](err)
	return ok && reply.code == code
}
