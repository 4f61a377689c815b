package events

import "strings"

// Azure is a blob of Azure's Blob Storage, or all the blobs under a prefix.
type Azure struct {
	AzureContainer
	Blob string `json:"blob,omitempty"`
}

// AzureContainer is a container of a storage account, and how to get into it.
type AzureContainer struct {
	// Endpoint is the account's URL.
	Endpoint  string `json:"endpoint,omitempty"`
	Container string `json:"container,omitempty"`
	// AccountKeySecret holds the account's key or a shared access signature. UseSDKCreds outranks it.
	AccountKeySecret *SecretKey `json:"accountKeySecret,omitempty"`
	UseSDKCreds      bool       `json:"useSDKCreds,omitempty"`
}

func (a *Azure) describe() Bucket {
	return Bucket{
		Store: "azure", Scheme: "az", Endpoint: strings.TrimSuffix(a.Endpoint, "/"), Name: a.Container, Key: a.Blob,
		KeyOnly: a.Endpoint == "", OwnIdentity: a.UseSDKCreds,
	}
}

func (a *Azure) withKey(key string) Location {
	return Location{Azure: &Azure{AzureContainer: a.AzureContainer, Blob: key}}
}

func (a *Azure) isBareKey() bool { return a.AzureContainer == AzureContainer{} }

func (a *Azure) secrets() []*SecretKey {
	if a.UseSDKCreds {
		return nil
	}
	return []*SecretKey{a.AccountKeySecret}
}
