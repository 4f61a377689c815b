// Package wire has the routes and the bodies of the REST API that its server and its clients share.
package wire
