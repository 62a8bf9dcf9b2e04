"""What only a file allows: looking ahead, going back and summing up."""
