"""What `keenwatch analyze` writes."""
