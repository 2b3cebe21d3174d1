"""SQL, migrations and the signed journal."""
