"""Files and arrays -> samples."""
