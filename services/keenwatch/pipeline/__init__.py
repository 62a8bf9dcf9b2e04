"""The Coordinator's work: all the state of a stream, from frames to events. The same in one process and on Ray."""
