package events

// GCS is an object of Google Cloud Storage, or all the objects under a prefix.
type GCS struct {
	GCSBucket
	Key string `json:"key,omitempty"`
}

// GCSBucket is a bucket, and how to get into it. Without a key it is entered with the pod's own identity.
type GCSBucket struct {
	Bucket                  string     `json:"bucket,omitempty"`
	ServiceAccountKeySecret *SecretKey `json:"serviceAccountKeySecret,omitempty"`
}

func (g *GCS) describe() Bucket {
	return Bucket{
		Store: "gcs", Scheme: "gs", Name: g.Bucket, Key: g.Key,
		KeyOnly: g.Bucket == "", OwnIdentity: g.ServiceAccountKeySecret == nil,
	}
}

func (g *GCS) withKey(key string) Location {
	return Location{GCS: &GCS{GCSBucket: g.GCSBucket, Key: key}}
}

func (g *GCS) isBareKey() bool { return g.GCSBucket == GCSBucket{} }

func (g *GCS) secrets() []*SecretKey { return []*SecretKey{g.ServiceAccountKeySecret} }
