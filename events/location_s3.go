package events

// S3 is an object, or all the objects under a prefix.
type S3 struct {
	S3Bucket
	Key string `json:"key,omitempty"`
}

// S3Bucket is a bucket of an S3-compatible store, and how to get into it.
type S3Bucket struct {
	Endpoint        string `json:"endpoint,omitempty"`
	Bucket          string `json:"bucket,omitempty"`
	Region          string `json:"region,omitempty"`
	Insecure        bool   `json:"insecure,omitempty"`
	AddressingStyle string `json:"addressingStyle,omitempty"`

	AccessKeySecret    *SecretKey `json:"accessKeySecret,omitempty"`
	SecretKeySecret    *SecretKey `json:"secretKeySecret,omitempty"`
	SessionTokenSecret *SecretKey `json:"sessionTokenSecret,omitempty"`
	UseSDKCreds        bool       `json:"useSDKCreds,omitempty"`
	RoleARN            string     `json:"roleARN,omitempty"`
	CASecret           *SecretKey `json:"caSecret,omitempty"`

	CreateBucketIfNotPresent *BucketOptions `json:"createBucketIfNotPresent,omitempty"`
	EncryptionOptions        *Encryption    `json:"encryptionOptions,omitempty"`
}

// BucketOptions are those of a bucket that is made on first use.
type BucketOptions struct {
	ObjectLocking bool `json:"objectLocking,omitempty"`
}

// Encryption asks the store to encrypt: with its own key, a KMS key, or the customer's.
type Encryption struct {
	EnableEncryption            bool       `json:"enableEncryption,omitempty"`
	KMSKeyID                    string     `json:"kmsKeyId,omitempty"`
	KMSEncryptionContext        string     `json:"kmsEncryptionContext,omitempty"`
	ServerSideCustomerKeySecret *SecretKey `json:"serverSideCustomerKeySecret,omitempty"`
}

func (s *S3) describe() Bucket {
	return Bucket{
		Store: "s3", Scheme: "s3", Endpoint: s.Endpoint, Insecure: s.Insecure, Name: s.Bucket, Key: s.Key,
		KeyOnly: s.Endpoint == "", OwnIdentity: s.AccessKeySecret == nil || s.RoleARN != "",
	}
}

func (s *S3) withKey(key string) Location { return Location{S3: &S3{S3Bucket: s.S3Bucket, Key: key}} }

func (s *S3) isBareKey() bool { return s.S3Bucket == S3Bucket{} }

func (s *S3) secrets() []*SecretKey {
	keys := []*SecretKey{s.AccessKeySecret, s.SecretKeySecret, s.SessionTokenSecret, s.CASecret}
	if s.EncryptionOptions != nil {
		keys = append(keys, s.EncryptionOptions.ServerSideCustomerKeySecret)
	}
	return keys
}

// BareKey is a key in whatever repository a workflow has. Argo spells that as an object of S3.
func BareKey(key string) Location { return Location{S3: &S3{Key: key}} }
