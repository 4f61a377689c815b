package artifacts

import (
	"encoding/json"
	"errors"
	"runtime/debug"
	"sync"

	"github.com/minio/minio-go/v7/pkg/encrypt"

	"github.com/wakeline/wakeline/events"
)

// encryption is how the store is to encrypt the object with a key. It gives nil for the bucket's default.
type encryption func(key string) encrypt.ServerSide

func always(method encrypt.ServerSide) encryption {
	return func(string) encrypt.ServerSide { return method }
}

func (t *transfer) encryption(bucket events.S3Bucket) (encryption, error) {
	options := bucket.EncryptionOptions
	switch {
	case options == nil || !options.EnableEncryption:
		return always(nil), nil
	case options.ServerSideCustomerKeySecret != nil:
		return t.customerEncryption(bucket)
	case options.KMSKeyID == "" && options.KMSEncryptionContext == "":
		return always(encrypt.NewSSE()), nil
	case options.KMSEncryptionContext == "":
		method, err := encrypt.NewSSEKMS(options.KMSKeyID, nil)
		return always(method), err
	}
	var context map[string]string
	if err := json.Unmarshal([]byte(options.KMSEncryptionContext), &context); err != nil {
		return nil, errors.New("kmsEncryptionContext is not a JSON object of strings")
	}
	method, err := encrypt.NewSSEKMS(options.KMSKeyID, context)
	return always(method), err
}

// deriving lets one key be derived at a time, since Argon2 takes 64 MiB for each.
var deriving sync.Mutex

// customerEncryption derives an object's key as Argo does, so that each reads what the other wrote.
func (t *transfer) customerEncryption(bucket events.S3Bucket) (encryption, error) {
	password, err := t.secret(bucket.EncryptionOptions.ServerSideCustomerKeySecret)
	switch {
	case err != nil:
		return nil, err
	case password == "":
		return nil, errors.New("serverSideCustomerKeySecret is empty")
	case bucket.EncryptionOptions.KMSKeyID != "":
		return nil, errors.New("kmsKeyId and serverSideCustomerKeySecret cannot both be set")
	case bucket.Insecure:
		return nil, errors.New("serverSideCustomerKeySecret cannot be sent to an insecure endpoint")
	}
	return func(key string) encrypt.ServerSide {
		deriving.Lock()
		defer deriving.Unlock()
		// Collected on both sides, that memory never adds to the buffers of an upload.
		debug.FreeOSMemory()
		defer debug.FreeOSMemory()
		return encrypt.DefaultPBKDF([]byte(password), []byte(bucket.Bucket+key))
	}, nil
}

// customerKey is the one kind of encryption that S3 wants named again after an upload's first request.
func customerKey(method encrypt.ServerSide) encrypt.ServerSide {
	if method == nil || method.Type() != encrypt.SSEC {
		return nil
	}
	return method
}
