"""All SQL: the connection pool, the migrations, and one module for each table."""
