package access

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"time"
)

// Sealer makes values that a browser can keep, and can neither read nor change. It is the installation's
// secret, so every replica opens what any has sealed.
type Sealer []byte

type envelope[T any] struct {
	Expires time.Time `json:"expires"`
	Value   T         `json:"value"`
}

// cipher has a key for each purpose, so that nothing sealed for one passes for another.
func (s Sealer) cipher(purpose string) (cipher.AEAD, error) {
	if len(s) == 0 {
		return nil, ErrUnknown
	}
	key, err := hkdf.Key(sha256.New, s, nil, "wakeline cookie "+purpose, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Seal gives text that is fit for a cookie.
func Seal[T any](s Sealer, purpose string, value T, expires time.Time) (string, error) {
	aead, err := s.cipher(purpose)
	if err != nil {
		return "", err
	}
	plain, err := json.Marshal(envelope[T]{expires, value})
	return base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, plain, nil)), err
}

// Open gives ErrUnknown for what was not sealed for the purpose, or has expired.
func Open[T any](s Sealer, purpose, text string, now time.Time) (none T, err error) {
	aead, err := s.cipher(purpose)
	if err != nil {
		return none, err
	}
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return none, ErrUnknown
	}
	var opened envelope[T]
	plain, err := aead.Open(nil, nil, sealed, nil)
	if err != nil || json.Unmarshal(plain, &opened) != nil || !now.Before(opened.Expires) {
		return none, ErrUnknown
	}
	return opened.Value, nil
}

// SealID tells apart the values that Open takes, even two of the same content. It goes by the bytes, which several
// texts can spell.
func SealID(text string) string {
	sealed, _ := base64.RawURLEncoding.DecodeString(text) // Open has decoded it.
	sum := sha256.Sum256(sealed)
	return hex.EncodeToString(sum[:])
}
