package spec

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/wakeline/wakeline/domain/expression"
	"github.com/wakeline/wakeline/events"
)

// This file has how manifests spell each store. Every other rule asks events.Location what it can do.

var (
	buckets = []string{"s3", "gcs", "azure"}
	stores  = slices.Concat(buckets, []string{"http", "git", "raw"})
)

// Location is where a manifest says that an artifact is. One that is key-only borrows the repository's bucket.
type Location struct {
	S3    *events.S3           `json:"s3,omitempty"`
	GCS   *events.GCS          `json:"gcs,omitempty"`
	Azure *events.Azure        `json:"azure,omitempty"`
	HTTP  *events.HTTPLocation `json:"http,omitempty"`
	Git   *events.Git          `json:"git,omitempty"`
	Raw   *events.Raw          `json:"raw,omitempty"`
	// ArchiveLogs counts in a template's archiveLocation.
	ArchiveLogs *bool `json:"archiveLogs,omitempty"`
	OtherStores
}

// Declared is the location as it is written, which may be zero or incomplete.
func (l Location) Declared() events.Location {
	return events.Location{S3: l.S3, GCS: l.GCS, Azure: l.Azure, HTTP: l.HTTP, Git: l.Git, Raw: l.Raw}
}

// declare is the reverse of Declared.
func declare(l events.Location) Location {
	return Location{S3: l.S3, GCS: l.GCS, Azure: l.Azure, HTTP: l.HTTP, Git: l.Git, Raw: l.Raw}
}

// NamesNothing reports whether the location's key, address or repository is empty.
func (l Location) NamesNothing() bool {
	declared := l.Declared()
	return declared.InBucket() && declared.Key() == "" || l.HTTP != nil && l.HTTP.URL == "" ||
		l.Git != nil && l.Git.Repo == ""
}

// OtherStores are those that Wakeline has no driver for.
type OtherStores struct {
	Artifactory RefusedStore `json:"artifactory,omitzero"`
	HDFS        RefusedStore `json:"hdfs,omitzero"`
	OSS         RefusedStore `json:"oss,omitzero"`
	Plugin      RefusedStore `json:"plugin,omitzero"`
}

// RefusedStore is Unsupported, and its refusal says what to do instead.
type RefusedStore struct{}

var waysRound = map[string]string{
	"artifactory": "use http, with the same url and auth.basicAuth",
	"hdfs":        "use s3 with an S3 gateway, or copy the files in the step with hdfs dfs",
	"oss":         "use s3, with the same bucket, keys and OSS endpoint",
	"plugin":      "use s3, gcs, azure or http, or copy the files in the step",
}

func (f *Faults) addRefusedStore(at *field.Path) {
	name := at.String()
	f.add(at, "not supported by Wakeline; %s", waysRound[name[strings.LastIndex(name, ".")+1:]])
}

// RepositoryStore is a repository's bucket, and how its keys are made. One field is set.
type RepositoryStore struct {
	S3    *S3Repository    `json:"s3,omitempty"`
	GCS   *GCSRepository   `json:"gcs,omitempty"`
	Azure *AzureRepository `json:"azure,omitempty"`
}

// S3Repository is a repository in S3.
type S3Repository struct {
	events.S3Bucket
	KeyFormat string `json:"keyFormat,omitempty"`
	KeyPrefix string `json:"keyPrefix,omitempty"`
}

// GCSRepository is a repository in Google Cloud Storage.
type GCSRepository struct {
	events.GCSBucket
	KeyFormat string `json:"keyFormat,omitempty"`
}

// AzureRepository is a repository in Azure's Blob Storage.
type AzureRepository struct {
	events.AzureContainer
	BlobNameFormat string `json:"blobNameFormat,omitempty"`
}

// Resolved is the store as a history holds it.
func (r RepositoryStore) Resolved() (resolved events.Repository) {
	if r.S3 != nil {
		resolved.S3 = &events.S3{S3Bucket: r.S3.S3Bucket}
		resolved.KeyFormat = cmp.Or(r.S3.KeyFormat, path.Join(r.S3.KeyPrefix, DefaultKeyFormat))
	}
	if r.GCS != nil {
		resolved.GCS = &events.GCS{GCSBucket: r.GCS.GCSBucket}
		resolved.KeyFormat = cmp.Or(r.GCS.KeyFormat, DefaultKeyFormat)
	}
	if r.Azure != nil {
		resolved.Azure = &events.Azure{AzureContainer: r.Azure.AzureContainer}
		resolved.KeyFormat = cmp.Or(r.Azure.BlobNameFormat, DefaultKeyFormat)
	}
	return resolved
}

// DeclareRepository is the reverse of Resolved.
func DeclareRepository(r events.Repository) Repository {
	declared := Repository{ArchiveLogs: r.ArchiveLogs}
	switch {
	case r.S3 != nil:
		declared.S3 = &S3Repository{S3Bucket: r.S3.S3Bucket, KeyFormat: r.KeyFormat}
	case r.GCS != nil:
		declared.GCS = &GCSRepository{GCSBucket: r.GCS.GCSBucket, KeyFormat: r.KeyFormat}
	case r.Azure != nil:
		declared.Azure = &AzureRepository{AzureContainer: r.Azure.AzureContainer, BlobNameFormat: r.KeyFormat}
	}
	return declared
}

// addRepository asks for what a location may leave out.
func (f *Faults) addRepository(r RepositoryStore) {
	switch {
	case r.S3 != nil:
		f.addRequired(field.NewPath("s3", "endpoint"), r.S3.Endpoint)
		f.addRequired(field.NewPath("s3", "bucket"), r.S3.Bucket)
	case r.GCS != nil:
		f.addRequired(field.NewPath("gcs", "bucket"), r.GCS.Bucket)
	case r.Azure != nil:
		f.addRequired(field.NewPath("azure", "endpoint"), r.Azure.Endpoint)
	default:
		f.add(nil, "needs one of %s", strings.Join(buckets, ", "))
	}
	f.addLocation(declare(r.Resolved().Location), nil)
}

func (f *Faults) addBucket(location Location, at *field.Path) {
	if location.S3 != nil {
		f.addS3(location.S3.S3Bucket, at.Child("s3"))
	}
	if location.Azure != nil && location.Azure.Endpoint != "" {
		f.addAzure(location.Azure.AzureContainer, at.Child("azure"))
	}
}

func (f *Faults) addS3(bucket events.S3Bucket, at *field.Path) {
	f.addTaggedChoice(at.Child("addressingStyle"), bucket.AddressingStyle, "path", "virtual-hosted")
	if strings.Contains(bucket.Endpoint, "://") {
		f.add(at.Child("endpoint"), "is a host and a port, with no scheme; insecure chooses HTTP")
	}
	if (bucket.AccessKeySecret == nil) != (bucket.SecretKeySecret == nil) {
		f.add(at, "needs both accessKeySecret and secretKeySecret, or neither")
	}
	if options := bucket.EncryptionOptions; options != nil && options.KMSKeyID != "" &&
		options.ServerSideCustomerKeySecret != nil {
		f.add(at.Child("encryptionOptions"), "cannot have both kmsKeyId and serverSideCustomerKeySecret")
	}
}

var accountAddress = regexp.MustCompile(`^https?://[^/?#@\s]+(/[^?#]*)?$`)

func (f *Faults) addAzure(container events.AzureContainer, at *field.Path) {
	if !expression.HasTags(container.Endpoint) && !accountAddress.MatchString(container.Endpoint) {
		f.add(at.Child("endpoint"), "must be an account's URL with no query, as in https://ACCOUNT.blob.core.windows.net")
	}
	f.addRequired(at.Child("container"), container.Container)
	if container.AccountKeySecret == nil && !container.UseSDKCreds {
		f.add(at, "needs accountKeySecret or useSDKCreds")
	}
}

func (w *warnings) addOutrankedKey(location Location, at *field.Path) {
	if azure := location.Azure; azure != nil && azure.UseSDKCreds {
		warnOfIdle(w, azure, at.Child("azure"), "useSDKCreds outranks it", "accountKeySecret")
	}
}
