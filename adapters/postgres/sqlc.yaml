# `make queries` writes the Go files in queries/ from the SQL beside them.
version: "2"
sql:
  - engine: postgresql
    schema: ../../migrations
    queries: queries
    gen:
      go:
        package: queries
        out: queries
        sql_package: pgx/v5
        # An append sends several statements in one round trip, and needs their text for that.
        emit_exported_queries: true
        emit_empty_slices: true
        omit_unused_structs: true
        initialisms: [id, uid]
        rename: {uids: UIDs}
        overrides:
          - {db_type: uuid, go_type: string}
          - {db_type: pg_catalog.int2, go_type: int}
          - {db_type: pg_catalog.int4, go_type: int}
          - {column: listings.labels, go_type: {type: "map[string]string"}}
