// Package migrations holds the database's schema as goose migrations. A released one is never edited.
package migrations

import "embed"

// Files are the migrations.
//
//go:embed *.sql
var Files embed.FS
