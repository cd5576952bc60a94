"""Reading and writing files, locally or on S3: bytes, archives, tables and documents."""
