"""What `keenwatch analyze` writes, and the views that its report shares with the console."""
