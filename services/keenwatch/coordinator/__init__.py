"""The running system, without Ray: cameras, calls, who owns each, and the recording of evidence."""
