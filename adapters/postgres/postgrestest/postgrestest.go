// Package postgrestest gives each test a database of its own, in one real PostgreSQL for the test binary.
package postgrestest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/wakeline/wakeline/adapters/embedded"
)

var (
	server    *embedded.Postgres
	databases atomic.Int64
)

// Main runs a package's tests with the server up. It costs about a second.
func Main(m *testing.M) int {
	folder, err := os.MkdirTemp("", "wakeline-postgres-")
	if err == nil {
		defer os.RemoveAll(folder) //nolint:errcheck // It is a temporary folder.
		server, err = embedded.Start(context.Background(), folder, zerolog.Nop())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer server.Stop()
	return m.Run()
}

// NewDatabase gives the URL of an empty database.
func NewDatabase(t testing.TB) string {
	name := fmt.Sprint("test_", databases.Add(1))
	Exec(t, server.URL, "CREATE DATABASE "+name)
	return strings.Replace(server.URL, "dbname=postgres", "dbname="+name, 1)
}

// Exec runs a statement behind the store's back, with triggers off, so that it can damage a history.
func Exec(t testing.TB, url, statement string, arguments ...any) {
	connection, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	_, err = connection.Exec(t.Context(), "SET session_replication_role = replica")
	require.NoError(t, err)
	_, err = connection.Exec(t.Context(), statement, arguments...)
	require.NoError(t, err)
	require.NoError(t, connection.Close(t.Context()))
}
