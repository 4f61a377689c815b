package events

// Bucket is what rules may know of a location in an object store, whichever store that is.
type Bucket struct {
	// Store is the location's field in a manifest, and Scheme is how the store's own tools begin an address.
	Store, Scheme string
	// Endpoint is empty for a store that has only its maker's address. Insecure chooses plain HTTP for a bare host.
	Endpoint string
	Insecure bool
	Name     string
	Key      string
	// KeyOnly says that the location does not say where its store is, and borrows that from a repository.
	KeyOnly bool
	// OwnIdentity says that Secrets alone do not decide who enters: it is the process, or a role that it asks for.
	OwnIdentity bool
}

// String is the object's address, without the endpoint.
func (b Bucket) String() string { return b.Scheme + "://" + b.Name + "/" + b.Key }

// object is a location in an object store. Each store has a type that is one, and a line in objects.
type object interface {
	describe() Bucket
	withKey(key string) Location
	isBareKey() bool
	// secrets may have nil among them.
	secrets() []*SecretKey
}

// objects has at most one member, in a location that is valid.
func (l Location) objects() (set []object) {
	if l.S3 != nil {
		set = append(set, l.S3)
	}
	if l.GCS != nil {
		set = append(set, l.GCS)
	}
	if l.Azure != nil {
		set = append(set, l.Azure)
	}
	return set
}

// Bucket is zero for a location that is in no object store.
func (l Location) Bucket() Bucket {
	if !l.InBucket() {
		return Bucket{}
	}
	return l.objects()[0].describe()
}

// InBucket reports whether the location is in an object store.
func (l Location) InBucket() bool { return len(l.objects()) > 0 }

// IsKeyOnly reports whether the location borrows from a repository what it leaves out.
func (l Location) IsKeyOnly() bool { return l.Bucket().KeyOnly }

// IsBareKey reports whether the location has nothing of a store but its kind, and perhaps a key.
func (l Location) IsBareKey() bool { return l.InBucket() && l.objects()[0].isBareKey() }

// HasKeys reports whether the location's store holds many objects, which can be listed and deleted.
func (l Location) HasKeys() bool { return l.InBucket() || l.Folder != nil }
